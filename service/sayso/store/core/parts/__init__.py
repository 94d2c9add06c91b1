"""The parts of the statement that saves a change, each with its arguments."""
