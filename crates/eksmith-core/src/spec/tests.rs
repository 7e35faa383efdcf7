//! The schema and the reader agree, and nothing that either takes makes the later stages panic.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};
use serde_json::{Value, json};

use super::read::{Read, Reader};
use super::shape::Shape;
use super::{merge, written, yaml};

static SHAPE: LazyLock<Shape> = LazyLock::new(super::shape);
static SCHEMA: LazyLock<jsonschema::Validator> =
    LazyLock::new(|| jsonschema::validator_for(&super::schema()).unwrap());

/// Values of every form, and near misses of each.
static SAMPLES: LazyLock<Value> = LazyLock::new(|| {
    json!([
        null, true, false, "true", "False", "yes", 0, 3, -1, 1.36, 2.5, 30.0, 999_999_999, 1_000_000_000, "3", "03", "30.0",
        "1.36", "1.36.2", "1.036", "90s", "1h30m", "15", "1.5h", "123456s", "33%", "%", "10.0.0.0/16", "10.0.0.0/33",
        "10.0.0.256/16", "010.0.0.0/16", "10.0.0.0", "2001:db8::/32", "a=b:NoSchedule", ":NoExecute", "a=b", "", "é", "a/b",
        "arn:aws:iam::111122223333:role/a", "subnet-01234567", "m5.large", [], ["a"], [null], [[]], [{}], {}, {"a": "b"},
        {"a": null}, {"a": {}}, {"a": [1]}, {"Statement": 1}
    ])
});

fn pick<'a, T>(items: &'a [T], rng: &mut TestRng) -> &'a T {
    &items[rng.next_u32() as usize % items.len()]
}

/// A value that mostly has the shape.
fn value_for(shape: &Shape, rng: &mut TestRng) -> Value {
    match shape {
        _ if rng.next_u32().is_multiple_of(12) => pick(SAMPLES.as_array().unwrap(), rng).clone(),
        Shape::Words(words) => json!(pick(words, rng)),
        Shape::List(item) | Shape::Sequence(item) => json!([value_for(item, rng)]),
        Shape::Map(value) | Shape::Named(value) => json!({*pick(&["a", "a/b"], rng): value_for(value, rng)}),
        Shape::Either(shapes) => value_for(pick(shapes, rng), rng),
        Shape::Section(section) => {
            // Most keys are deep inside, so the keys that lead there are chosen more often.
            let weighted: Vec<_> = section
                .fields
                .iter()
                .flat_map(|field| vec![field; 1 + field.shape.sections().len()])
                .collect();
            let field = *pick(&weighted, rng);
            json!({field.key: value_for(&field.shape, rng)})
        }
        _ => pick(SAMPLES.as_array().unwrap(), rng).clone(),
    }
}

fn reader_accepts(spec: &Value) -> bool {
    let trees = yaml::documents(0, &spec.to_string(), &mut Vec::new()).unwrap();
    let mut reader = Reader::default();
    written::Spec::read(&merge::merge(trees).unwrap(), &mut reader);
    !reader.findings.iter().any(|finding| finding.is_error())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_schema_accepts_just_what_the_reader_accepts(
        mut spec in Just(()).prop_perturb(|(), mut rng| value_for(&SHAPE, &mut rng)).prop_filter("a map", Value::is_object),
    ) {
        prop_assert_eq!(SCHEMA.is_valid(&spec), reader_accepts(&spec), "{}", spec);
        for (key, usual) in [("name", "demo"), ("region", "eu-west-1"), ("version", "1.36")] {
            spec.as_object_mut().unwrap().entry(key).or_insert(json!(usual));
        }
        if let Ok(cluster) = super::parse(&spec.to_string()) {
            prop_assert_eq!(super::parse(&cluster.to_spec().to_string()), Ok(cluster));
        }
    }
}
