//! The claims that a Pod asks for, in the order in which it takes their locks.

use super::{LockClaimSpec, Meta, ObjectRef, Span, names, text};

/// Who holds a Pod's locks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The Pod.
    Pod,
    /// This Job, with all its Pods.
    Job(ObjectRef),
    /// It should be a Job, and the Pod has none, or has been orphaned.
    MissingJob,
}

/// What a Pod's label and annotations ask for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodRequest {
    /// One for each lock, by namespace and then object name. So no two requests can each hold what the other awaits.
    pub asks: Vec<Ask>,
    /// Who holds them.
    pub scope: Scope,
    /// How long the Pod waits for all of them.
    pub wait_timeout: Option<Span>,
}

/// One lock of a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ask {
    /// The lock's namespace.
    pub namespace: String,
    /// The lock's object name.
    pub name: String,
    /// Whether it is the lock that the label names.
    pub is_labelled: bool,
    /// The name of the claim that the operator files. Another request gets another name.
    pub claim: String,
    /// That claim's spec.
    pub spec: LockClaimSpec,
}

impl PodRequest {
    /// `specs` begins with the lock that the label names. Each gets its `holder`, `pod` and `job` here.
    pub fn new(pod: &Meta, scope: Scope, specs: Vec<LockClaimSpec>) -> Result<Self, String> {
        let job = if let Scope::Job(job) = &scope { Some(job.clone()) } else { None };
        let holder = job.as_ref().map_or_else(|| pod.name.clone(), |job| format!("job/{}", job.name));
        let ask = |(index, spec): (usize, LockClaimSpec)| Ask {
            namespace: spec.lock_namespace.clone().unwrap_or_else(|| pod.namespace.clone()),
            name: names::lock_object_name(&spec.lock),
            is_labelled: index == 0,
            claim: String::new(),
            spec: LockClaimSpec { holder: Some(holder.clone()), pod: Some(pod.reference()), job: job.clone(), ..spec },
        };
        let mut asks: Vec<Ask> = specs.into_iter().enumerate().map(ask).collect();
        asks.sort_by(|a, b| a.lock().cmp(&b.lock()));
        asks.dedup_by(|a, b| a.lock() == b.lock() && (a.spec.mode, a.spec.permits) == (b.spec.mode, b.spec.permits));
        if let Some(pair) = asks.windows(2).find(|pair| pair[0].lock() == pair[1].lock()) {
            let lock = text::brief(&pair[1].spec.lock, 64);
            return Err(format!(
                "lock {lock} is named twice, with another mode or other permits: name it once, counting the label"
            ));
        }

        let (owner, mut earlier) = (job.unwrap_or_else(|| pod.reference()), String::new());
        for ask in &mut asks {
            let LockClaimSpec { lock, lock_namespace, mode, permits, priority, item, .. } = &ask.spec;
            let lock_namespace = lock_namespace.as_deref().unwrap_or_default();
            let item = item.as_ref().map(|item| format!("\n{item}")).unwrap_or_default();
            // For the first lock this is a stored format: an upgrade must find the claims of Pods that wait.
            let identity =
                format!("{earlier}{}/{lock_namespace}/{mode:?}/{permits}/{priority}/{lock}{item}", owner.uid);
            ask.claim = names::hashed_name(&owner.name, &identity);
            earlier = format!("{}/", ask.claim);
        }
        Ok(Self { asks, scope, wait_timeout: None })
    }
}

impl Ask {
    /// The lock's namespace and object name.
    pub fn lock(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }
}
