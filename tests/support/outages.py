"""Making the model fail once, at a chosen request, so that a leg is tried again."""

import time


def fail_once(model, when, seconds=0):
    """A 500 for the first request that `when` picks."""
    failed = []

    class Failures(list):
        def __bool__(self):
            return True

        def pop(self, _):
            if failed or not when(model.requests[-1]):
                return None
            failed.append(True)
            time.sleep(seconds)
            return 500

    model.failures = Failures()


def fail_once_after(model, call_id, seconds=0):
    """At the first request that has this call's output."""

    def has_output(request):
        return any(each.get("call_id") == call_id and "output" in each for each in request["input"])

    fail_once(model, has_output, seconds)
