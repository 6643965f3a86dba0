"""Storing DICOM objects in an archive by DICOMweb."""

import os
from http import HTTPStatus
from typing import cast
from urllib.parse import urlsplit
from xml.etree.ElementTree import ParseError

import requests
from dicomweb_client.web import DICOMwebClient
from pydicom import Dataset

from lobule.errors import LobuleError

TOKEN, USER, PASSWORD = (f"LOBULE_DICOMWEB_{name}" for name in ("TOKEN", "USER", "PASSWORD"))
TIMEOUT_S = 60
UNCHUNKED_BYTES = 2**31  # not every archive takes a request in chunks
# DICOM PS3.18, table I.2-2.
FAILURES = {
    0x0110: "it failed in processing",
    0x0122: "the archive does not take this kind of object",
    0xA700: "the archive is out of resources",
    0xA900: "the object does not match its class",
    0xC000: "the archive cannot understand the object",
    0xC122: "the archive does not take this transfer syntax",
}


class Archive:
    """A DICOMweb service. Raises LobuleError for an unusable address or credentials."""

    def __init__(self, url: str) -> None:
        _check_address(url)
        session = requests.Session()
        session.max_redirects = 0  # patients' results go only where the user said
        session.auth = _credentials()
        self._client = DICOMwebClient(
            url.rstrip("/"),
            session,
            headers={"Accept": "application/dicom+json"},
            chunk_size=UNCHUNKED_BYTES,
            timeout=TIMEOUT_S,
        )
        self._client.set_http_retry_params(retry=False)
        # Trying on would cost a timeout for each object, or lock the account.
        self._given_up = ""

    def store(self, dataset: Dataset) -> str:
        """Why the object was not stored; empty if the archive confirmed that it was."""
        if self._given_up:
            return self._given_up
        try:
            return _objection(self._client.store_instances([dataset]), dataset.SOPInstanceUID)
        except requests.HTTPError as error:
            return self._refusal(cast("requests.Response", error.response), dataset.SOPInstanceUID)
        except (requests.TooManyRedirects, requests.ConnectionError, requests.Timeout) as error:
            self._given_up = _unreachable(error)
            return self._given_up
        except (requests.RequestException, ValueError, KeyError, AttributeError, ParseError):
            return "The answer is not DICOMweb's. Check the address."

    def _refusal(self, response: requests.Response, uid: str) -> str:
        answered = f"The archive answered {response.status_code} {response.reason}."
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            self._given_up = f"{answered} Set {TOKEN}, or {USER} and {PASSWORD}."
            return self._given_up
        if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
            return f"{answered} Give the root of its DICOMweb service, such as …/dicom-web."
        if response.status_code == HTTPStatus.CONFLICT:  # its body says why
            try:
                return _objection(Dataset.from_json(response.json()), uid) or answered
            except (ValueError, KeyError, AttributeError):
                return answered
        return answered


def _objection(answer: Dataset, uid: str) -> str:
    for failure in answer.get("FailedSOPSequence") or []:
        code = failure.get("FailureReason") or 0
        return f"The archive refused it: {FAILURES.get(code, 'it gave only a code')} ({code:04X})."
    stored = [item.ReferencedSOPInstanceUID for item in answer.get("ReferencedSOPSequence") or []]
    if uid not in stored:
        return "The archive did not confirm that it stored the object. Check the address."
    return ""


def _unreachable(error: requests.RequestException) -> str:
    if isinstance(error, requests.TooManyRedirects):
        return "The address redirects elsewhere. Give the final one."
    if isinstance(error, requests.exceptions.SSLError):
        return (
            "No secure connection could be made. If the archive's certificate is your "
            "hospital's own, name its authority's file in REQUESTS_CA_BUNDLE."
        )
    if isinstance(error, requests.Timeout):
        return f"The archive gave no answer in {TIMEOUT_S} seconds."
    return "The archive cannot be reached. Check the address and the network."


def _check_address(url: str) -> None:
    """The messages do not repeat the address, which may hold a password."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise LobuleError("The archive's address must be like https://pacs.example.org/dicom-web.")
    if parts.username is not None or parts.query:
        raise LobuleError(
            "The archive's address must hold no credentials and no query: other users can read "
            f"a command line. Set {TOKEN}, or {USER} and {PASSWORD}."
        )


class _BearerToken(requests.auth.AuthBase):
    """As a plain header, a token would lose to an entry in ~/.netrc."""

    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _credentials() -> requests.auth.AuthBase | None:
    token, user = os.environ.get(TOKEN, "").strip(), os.environ.get(USER)
    if not (token.isascii() and token.isprintable()):
        raise LobuleError(f"{TOKEN} must hold the token alone, on one line.")
    if token:
        return _BearerToken(token)
    if user:
        return requests.auth.HTTPBasicAuth(user.encode(), os.environ.get(PASSWORD, "").encode())
    return None
