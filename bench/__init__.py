"""Times eksmith beside its peers. See docs/speed.md."""
