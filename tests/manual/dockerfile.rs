//! What the Dockerfile keeps to so that each builder of the manual can build it. `make e2e` builds it with one.

const DOCKERFILE: &str = include_str!("../../Dockerfile");

/// Docker without BuildKit builds every stage, and buildah skips one that only an argument names.
#[test]
fn no_stage_is_optional() {
    let (earlier, last) = DOCKERFILE.rsplit_once("\nFROM ").unwrap();
    let stages: Vec<_> = earlier.lines().filter(|line| line.starts_with("FROM ")).collect();
    assert!(!stages.is_empty());
    for stage in stages {
        let name = stage.rsplit(' ').next().unwrap();
        assert!(last.contains(&format!("COPY --from={name} ")), "the image takes nothing from `{stage}`");
    }
}
