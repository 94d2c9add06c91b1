"""OpenID Connect: the authorization code flow with PKCE, and the checks on what comes back."""

import base64
import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, urlsplit

import httpx2
import msgspec
import structlog
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from sayso.errors import ApiError, SaysoError
from sayso.server.identity.admission import Admission
from sayso.settings import Settings
from sayso.store.identity.accounts import Account
from sayso.text import fold, visible
from sayso.wire.base import Object, member

# No shared-secret algorithm, and not "none".
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
_CLOCK_SKEW_SECONDS = 60
_DISCOVERY_SECONDS = 300
_GOOGLE = "https://accounts.google.com"
_ENTRA = "https://login.microsoftonline.com/"
_GMAIL = ("gmail.com", "googlemail.com")
_AWAY = "The identity provider does not answer. Try again shortly, or sign in with a key."


class _Discovery(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] = []
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """The secrets of one sign-in. The browser that began it holds them meanwhile."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def from_seed(cls, seed: str) -> Self:
        def derived(purpose: str) -> str:
            return hmac.new(seed.encode(), purpose.encode(), hashlib.sha256).hexdigest()

        return cls(state=derived("state"), nonce=derived("nonce"), verifier=derived("verifier"))


@dataclass(frozen=True, kw_only=True)
class Identity:
    account: Account
    address: str
    domain: str | None
    groups: list[str]
    # For an admin who wonders why they were not let in.
    about_groups: str


def _lacking(cause: str) -> ApiError:
    """For a sound token whose claims do not suffice."""
    refusal = _refused(cause)
    refusal.extra["cause"] = f"{cause[0].upper()}{cause[1:]}."
    return refusal


def _refused(cause: str) -> ApiError:
    return ApiError("forbidden", f"The sign-in was refused: {cause}.")


class Provider:
    def __init__(self, settings: Settings, callback_url: str) -> None:
        for name in ("issuer", "client_id", "client_secret"):
            if not getattr(settings, f"oidc_{name}"):
                raise SaysoError(f"Single sign-on also needs SAYSO_OIDC_{name.upper()}.")
        issuer = urlsplit(settings.oidc_issuer)
        is_local = issuer.scheme == "http" and issuer.hostname in ("127.0.0.1", "localhost", "::1")
        if issuer.scheme != "https" and not is_local:
            raise SaysoError("SAYSO_OIDC_ISSUER must be the provider's https:// URL.")
        self.admission = Admission(settings)
        self._settings = settings
        self._callback_url = callback_url
        self._discovered: tuple[float, _Discovery] | None = None

    @classmethod
    async def of(cls, settings: Settings, callback_url: str) -> Self | None:
        """None if it is not set up.

        A provider that is away does not keep the server from starting.
        """
        if not (
            settings.oidc_issuer
            or settings.oidc_client_id
            or settings.oidc_reviewers
            or settings.oidc_admins
        ):
            return None
        provider = cls(settings, callback_url)
        try:
            await provider._discovery()
        except ApiError as error:
            if error.code != "unavailable":
                raise SaysoError(error.detail) from None
            structlog.get_logger().warning("identity_provider_unavailable")
        return provider

    async def _ask(self, method: str, url: str, **options: Any) -> Object:
        try:
            async with httpx2.AsyncClient(timeout=5) as http:
                response = await http.request(method, url, **options)
        except httpx2.HTTPError:
            raise ApiError("unavailable", _AWAY) from None
        if response.is_server_error or response.status_code == 429:
            raise ApiError("unavailable", _AWAY)
        try:
            answer = msgspec.json.decode(response.content, type=Object)
        except msgspec.DecodeError:
            answer = {"error": "no JSON"}
        if not response.is_success or "error" in answer:
            raise _refused(
                f"the provider answered {response.status_code} ({str(answer.get('error'))[:80]})"
            )
        return answer

    async def _discovery(self) -> _Discovery:
        if self._discovered and self._discovered[0] > time.monotonic():
            return self._discovered[1]
        issuer = self._settings.oidc_issuer.rstrip("/")
        try:
            found = msgspec.convert(
                await self._ask("GET", f"{issuer}/.well-known/openid-configuration"), _Discovery
            )
        except (ApiError, msgspec.ValidationError) as error:
            if getattr(error, "code", None) == "unavailable":
                raise
            raise ApiError(
                "forbidden", "SAYSO_OIDC_ISSUER has no OpenID configuration under /.well-known."
            ) from None
        if found.issuer.rstrip("/") != issuer:
            raise ApiError(
                "forbidden",
                f"The provider calls itself {found.issuer!r}. Set SAYSO_OIDC_ISSUER to that.",
            )
        self._discovered = (time.monotonic() + _DISCOVERY_SECONDS, found)
        return found

    async def authorization_url(self, attempt: Attempt, *, for_another_account: bool) -> str:
        discovery = await self._discovery()
        challenge = base64.urlsafe_b64encode(hashlib.sha256(attempt.verifier.encode()).digest())
        scopes = ["openid", "email", "profile", *({"groups"} & set(discovery.scopes_supported))]
        query = {
            "response_type": "code",
            "client_id": self._settings.oidc_client_id,
            "redirect_uri": self._callback_url,
            "scope": " ".join(scopes),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        if for_another_account:
            # Every provider must know `login`. These two have a chooser, and Google no `login`.
            has_chooser = discovery.issuer.startswith((_GOOGLE, _ENTRA))
            query["prompt"] = "select_account" if has_chooser else "login"
        return str(httpx2.URL(discovery.authorization_endpoint).copy_merge_params(query))

    async def identity(self, attempt: Attempt, *, state: str, code: str) -> Identity:
        if not secrets.compare_digest(state.encode(), attempt.state.encode()):
            raise _refused("it was not begun in this browser, or took too long. Try again")
        discovery = await self._discovery()
        tokens = await self._redeem(discovery, attempt, code)
        claims = await self._verified(discovery, str(tokens.get("id_token")), attempt)
        lacks_some = {"email", "email_verified", self._settings.oidc_groups_claim} - claims.keys()
        if lacks_some and discovery.userinfo_endpoint:
            headers = {"authorization": f"Bearer {tokens.get('access_token')}"}
            more = await self._ask("GET", discovery.userinfo_endpoint, headers=headers)
            if more.get("sub") != claims["sub"] or (
                "email" in claims and more.get("email", claims["email"]) != claims["email"]
            ):
                raise _refused("the provider's two answers are about different people")
            claims = more | claims
        return self._identity_in(claims)

    async def _redeem(self, discovery: _Discovery, attempt: Attempt, code: str) -> Object:
        client_id = self._settings.oidc_client_id
        secret = self._settings.oidc_client_secret
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._callback_url,
            "code_verifier": attempt.verifier,
        }
        if "client_secret_basic" in discovery.token_endpoint_auth_methods_supported:
            basic = (quote(client_id, safe=""), quote(secret, safe=""))
            return await self._ask("POST", discovery.token_endpoint, data=form, auth=basic)
        form |= {"client_id": client_id, "client_secret": secret}
        return await self._ask("POST", discovery.token_endpoint, data=form)

    async def _verified(self, discovery: _Discovery, id_token: str, attempt: Attempt) -> Object:
        client_id = self._settings.oidc_client_id
        # Fetched for each sign-in, so a rotation of the provider's keys takes effect at once.
        published: Any = await self._ask("GET", discovery.jwks_uri)
        required = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": discovery.issuer},
            aud={"essential": True, "value": client_id},
            nonce={"essential": True, "value": attempt.nonce},
            azp={"value": client_id},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            claims = jwt.decode(id_token, KeySet.import_key_set(published), _ALGORITHMS).claims
            required.validate(claims)
        except (JoseError, ValueError, KeyError) as error:
            raise _refused(f"the provider's token is not valid ({str(error)[:100]})") from None
        if isinstance(claims["aud"], list) and len(claims["aud"]) > 1 and "azp" not in claims:
            raise _refused("the provider's token is for other applications too")
        return claims

    def _identity_in(self, claims: Object) -> Identity:
        address = claims.get("email")
        if not isinstance(address, str) or not re.fullmatch(
            r"[\w.+'-]{1,100}@[\w.-]{1,99}", address, re.ASCII
        ):
            raise _lacking("the claim `email` is missing, or is no plain ASCII address")
        # Entra ID has no `email_verified`, but an optional claim that says the same of the domain.
        said = claims.get("email_verified", claims.get("xms_edov"))
        managed = {
            fold(each).lstrip("@") for each in self._settings.oidc_managed_domains.split(",")
        }
        if (
            str(said).lower() not in ("true", "1")
            and address.lower().partition("@")[2] not in managed
        ):
            raise _lacking(
                f"the provider has not verified the address {address}: "
                "neither `email_verified` nor `xms_edov` is true, "
                "and SAYSO_OIDC_MANAGED_DOMAINS does not list its domain"
            )
        address = address.lower()
        domain: str | None = address.partition("@")[2]
        if claims["iss"] == _GOOGLE:
            # Anyone can keep a private Google account under a company's address. Only `hd` is the
            # company's word.
            if not claims.get("hd") and domain not in _GMAIL:
                raise _lacking(
                    f"{address} is a private Google account, and not one that {domain} manages"
                )
            domain = claims.get("hd")
        subject = claims["sub"]
        if not isinstance(subject, str) or not 0 < len(subject) <= 255 or "\0" in subject:
            raise _refused("the provider's token has no usable `sub`")
        listed = claims.get(self._settings.oidc_groups_claim) or []
        names = listed if isinstance(listed, list) else [listed]
        groups = [each for each in names if isinstance(each, str) and visible(each) == each]
        account = Account(issuer=claims["iss"].rstrip("/"), subject=subject)
        return Identity(
            account=account,
            address=address,
            domain=domain,
            groups=groups,
            about_groups=self._about_groups(claims, groups),
        )

    def _about_groups(self, claims: Object, groups: list[str]) -> str:
        claim = self._settings.oidc_groups_claim
        if claim in claims:
            return f"Their `{claim}` are: {', '.join(groups)[:500] or 'none'}."
        if claims.get("hasgroups") or member(claims, "_claim_names", claim):
            return (
                "They are in too many groups for Entra ID to put into a token. "
                "Have it send only the groups that are assigned to the application."
            )
        return f"The provider sent no claim `{claim}`."
