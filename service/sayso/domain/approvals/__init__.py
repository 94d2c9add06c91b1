"""A call that needs a decision, and how it gets one."""
