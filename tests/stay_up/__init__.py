"""What the tests of the promise that workloads stay up have in common.

| Module | Holds |
|---|---|
| `nodes` | what a Node object says, and a record of the nodes that come and go |
| `shop` | one test's group and pods on a cluster that many tests share |
| `edits`, `tenants`, `walk` | the random walk: its edits, its workloads, and its steps with their verdicts |
"""
