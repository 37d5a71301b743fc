use dlock::api::{KeyWriter, Meta, key_value};
use proptest::prelude::*;

fn lock() -> Meta {
    Meta { namespace: "shop".into(), name: "db".into(), uid: "4f1c".into(), version: 812, ..Meta::default() }
}

#[test]
fn both_forms_never_change() {
    assert_eq!(key_value("alice", &lock(), None), "dlock:alice:4f1c:812");
    assert_eq!(key_value("alice", &lock(), Some("9e2a")), "dlock:alice:4f1c:812:9e2a/shop/db");
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn no_holder_can_pose_as_another_writer(holder in "[a1:/.-]{0,20}") {
        let (unnamed, named) = (key_value(&holder, &lock(), None), key_value(&holder, &lock(), Some("9e2a")));
        prop_assert_eq!(KeyWriter::of(&unnamed), None);
        prop_assert_eq!(KeyWriter::of(&named), Some(KeyWriter { cluster: "9e2a", namespace: "shop", name: "db" }));
    }
}
