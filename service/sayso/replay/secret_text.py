"""Finding credentials in text, by their shape or by the name beside them."""

import re
from collections.abc import Callable, Iterator

from detect_secrets.plugins import (
    aws,
    azure_storage_key,
    discord,
    github_token,
    gitlab_token,
    jwt,
    mailchimp,
    pypi_token,
    sendgrid,
    slack,
    square_oauth,
    stripe,
    telegram_token,
    twilio,
)

_DETECTORS = (
    aws.AWSKeyDetector(),
    azure_storage_key.AzureStorageKeyDetector(),
    discord.DiscordBotTokenDetector(),
    github_token.GitHubTokenDetector(),
    gitlab_token.GitLabTokenDetector(),
    jwt.JwtTokenDetector(),
    mailchimp.MailchimpDetector(),
    pypi_token.PypiTokenDetector(),
    sendgrid.SendGridDetector(),
    slack.SlackDetector(),
    square_oauth.SquareOAuthDetector(),
    stripe.StripeDetector(),
    telegram_token.TelegramBotTokenDetector(),
    twilio.TwilioKeyDetector(),
)
# A detector stops once it is sure, which can be before the key's end.
_REST_OF_A_KEY = re.compile(r"[\w+/=-]*", re.ASCII)
_QUOTE = re.compile("""["']""")

# What the detectors lack, or find only the first line of. The group is the secret.
_SHAPES = [
    re.compile(each)
    for each in (
        r"\b((?:sk-|[rs]k_test_|sayso_|whsec_|xox[a-z]-|gh[pousr]_|github_pat_)[\w+/=-]{16,})",
        r"\b(AIza[\w-]{35})",
        r"\b(?:Bearer|(?i:authorization): Basic) ([\w.~+/=-]{16,})",
        r"""://[^\s:/@"']*:([^\s/"']+)@""",
        r"""(?i)\b(?:set-)?cookie: *([\w.-]+=[^\r\n"']+)""",
        r"""(-----BEGIN [\w ]*PRIVATE KEY[\w ]*-----[^"']*?(?:-----END [\w ]+-----|(?=["'])|\Z))""",
    )
]
_PAIRS = [
    re.compile(each)
    for each in (
        r"""(?<![\w-])(?P<name>[\w-]+)["']?\s*[:=]\s*(?P<quote>["'])(?P<value>.+?)(?P=quote)""",
        r"""(?<![\w-])(?P<name>[\w-]+)=(?=(?P<value>[^\s"'&;,\\)}\]]+))""",
    )
]
_NO_VALUE = {"none", "null", "true", "false"}


def find(text: str, is_field: Callable[[str], bool]) -> Iterator[str]:
    for detector in _DETECTORS:
        for pattern in detector.denylist:
            for match in pattern.finditer(text):
                rest = _REST_OF_A_KEY.match(text, match.end())
                if _QUOTE.search(match[0]):  # the detector took in the name and the quotes
                    yield match[1]
                elif rest:
                    yield match[0] + rest[0]
    for pattern in _SHAPES:
        yield from pattern.findall(text)
    for pattern in _PAIRS:
        for match in pattern.finditer(text):
            if is_field(match["name"]) and match["value"].lower() not in _NO_VALUE:
                yield match["value"]
