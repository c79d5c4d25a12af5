"""What the description says in words, and so schemathesis cannot know.

A key that is null counts as absent, and a 502 is the answer about a node that is out of touch.
"""
import schemathesis


def has_null(value):
    return isinstance(value, dict) and any(item is None or has_null(item) for item in value.values())


@schemathesis.hook
def filter_failure(context, failure, case, response):
    if type(failure).__name__ == "ServerError":
        return response.status_code != 502
    return not (type(failure).__name__ == "AcceptedNegativeData" and has_null(case.body))
