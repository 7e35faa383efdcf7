"""The random walk's edits. Each changes a copy of `nodeGroups`, and says what it did."""

import copy

from .shop import KINDS

POOLS = ["blue", "green"]
TAINT = "team"
MOST_GROUPS, MOST_NODES = 3, 3
# Two small types, a large one, and one of another architecture.
TYPES = ["m5.large", "m6i.large", "m5.xlarge", "m7g.large"]
WAITS = {"drainTimeout": "15s", "readyTimeout": "10s"}


def new_group(dice, kind=None):
    return {
        "type": kind or dice.choice(KINDS),
        "instanceTypes": [dice.choice(TYPES)],
        "labels": {"pool": dice.choice(POOLS)},
        "size": size_of(dice, dice.choice([1, 2, 2])),
        "update": dict(WAITS),
    }


def size_of(dice, nodes):
    """Either way to hold a group to a size."""
    return dice.choice(
        [{"min": 0, "desired": nodes, "max": MOST_NODES}, {"min": nodes, "max": max(nodes, 1)}][: 1 + bool(nodes)]
    )


def nodes_of(group):
    return group["size"].get("desired", group["size"]["min"])


def another(dice, choices, present):
    return dice.choice([choice for choice in choices if choice != present])


class Editor:
    """Makes edits, and never gives a key to two groups."""

    def __init__(self, dice, region):
        self.dice, self.region, self._keys = dice, region, 0

    def first_groups(self):
        return {self._key(): new_group(self.dice, kind) for kind in KINDS}

    def edit(self, groups):
        """Returns the groups after one to three changes, and words for those."""
        groups, words = copy.deepcopy(groups), []
        for _ in range(self.dice.choice([1, 1, 1, 2, 2, 3])):
            key = self.dice.choice(sorted(groups))
            choices = [self._setting] * 8 + [self._rename]
            choices += [self._add] * 2 * (MOST_GROUPS - len(groups)) + [self._remove] * (len(groups) - 1)
            words.append(self.dice.choice(choices)(groups, key))
        return groups, "; ".join(words)

    def _key(self):
        self._keys += 1
        return f"g{self._keys}"

    def _add(self, groups, _):
        key = self._key()
        groups[key] = new_group(self.dice)
        return f"add {key}: {groups[key]}"

    def _remove(self, groups, key):
        del groups[key]
        return f"remove {key}"

    def _rename(self, groups, key):
        new, is_said = self._key(), self.dice.random() < 0.5
        groups[new] = groups.pop(key)
        groups[new].pop("renamedFrom", None)
        if is_said:
            groups[new]["renamedFrom"] = key
        return f"rename {key} to {new}" + " with renamedFrom" * is_said

    def _setting(self, groups, key):
        dice, group = self.dice, groups[key]
        taints = [None, [f"{TAINT}=a:NoSchedule"], [f"{TAINT}=a:NoExecute"]]
        zones = [None] + [[self.region + zone for zone in some] for some in ("a", "b", "ab", "bc")]
        updates = [WAITS | more for more in ({}, {"batch": 2}, {"strategy": "blueGreen"})]
        options = [
            ("labels", [{"pool": pool} | more for pool in POOLS for more in ({}, {"tier": "x"})]),
            ("taints", [None] if group.get("taints") else taints),
            ("instanceTypes", [[each] for each in TYPES]),
            ("volume", [None, {"size": 40}, {"size": 60}]),
            ("zones", zones),
            ("type", KINDS),
            ("update", updates),
            *[("size", [size_of(dice, nodes) for nodes in range(MOST_NODES + 1) if nodes != nodes_of(group)])] * 2,
        ]
        setting, values = dice.choice(options)
        group[setting] = value = another(dice, values, group.get(setting))
        if value is None:
            del group[setting]
        return f"{key}.{setting} = {value}"
