"""Whether a call may start at this moment: holds, standing, facts and subjects."""
