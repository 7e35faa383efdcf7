# Lay over store.yaml at first, so that one group is in its second generation.
nodeGroups:
  bottlerocket: {instanceTypes: [m6i.large]}
