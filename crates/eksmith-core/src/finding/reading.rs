//! What is found while a spec's files are read, merged and resolved.

codes! {
    SYNTAX = Error "syntax",
        "The file is not one YAML document of plain maps, lists and values.",
        "Check the indentation, and quote text that holds `: `, ` #`, brackets or braces.";
    INPUT_LIMIT = Error "input-limit",
        "The input is larger, or more deeply nested, than eksmith reads.",
        "Check that this is the right file. Large fleets fit in several specs, by `attach`.";
    FOREIGN_FORMAT = Error "foreign-format",
        "The file is another tool's configuration.",
        "Convert it with `eksmith import FILE > eksmith.yaml`.";
    DUPLICATE_KEY = Error "duplicate-key",
        "A map has the same key twice.",
        "Merge the two, or rename one.";
    UNKNOWN_KEY = Error "unknown-key",
        "The key is not one that this part of a spec has.",
        "Correct its spelling or its indentation.";
    INVALID_VALUE = Error "invalid-value",
        "The value does not have the form that its key takes.",
        "Write it as the spec reference shows.";
    AMBIGUOUS_VALUE = Warning "ambiguous-value",
        "YAML tools disagree on what the value means, or it was left empty.",
        "Quote it if it is text, or write it as a plain number, `true`, `false` or `null`.";
    MISSING_KEY = Error "missing-key",
        "A required key is not there.",
        "Add it.";
    UNREADABLE_FILE = Error "unreadable-file",
        "A file that the spec names cannot be read.",
        "Correct the path, which is relative to the spec file that names it.";
    NO_EFFECT = Error "no-effect",
        "The setting cannot take effect beside the others.",
        "Remove it. If it comes from `defaults` or an earlier file, unset it with `null`.";
    UNUSED = Warning "unused",
        "Nothing uses the setting yet.",
        "Remove it, or add what is to use it.";
    UNKNOWN_ROLE = Error "unknown-role",
        "A group names a role that `roles` does not have.",
        "Give a key of `roles`, a role's ARN, or a role definition.";
}
