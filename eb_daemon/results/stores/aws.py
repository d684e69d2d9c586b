"""Finds credentials, region and endpoint for S3 with botocore, as the AWS command line does."""

import os
from datetime import UTC, datetime, timedelta
from threading import Lock
from typing import TYPE_CHECKING, Any

import botocore.session
from botocore.configprovider import ConfiguredEndpointProvider

if TYPE_CHECKING:
    from obstore.store import S3Credential

_VALID_FOR = timedelta(minutes=10)
"""botocore renews credentials that have less than this left."""


def s3_options() -> dict[str, Any]:
    """Arguments for obstore's `from_url`."""
    session, lock = botocore.session.Session(), Lock()

    def credentials() -> "S3Credential":
        with lock:  # Or each request would start the profile's `credential_process`.
            found = session.get_credentials()
        if found is None:
            raise OSError("No AWS credentials were found. Set AWS_PROFILE or AWS_ACCESS_KEY_ID")
        keys = found.get_frozen_credentials()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + _VALID_FOR,
        }

    options: dict[str, Any] = {"credential_provider": credentials}
    # The command line puts AWS_REGION first, which botocore does not read.
    if region := os.environ.get("AWS_REGION") or session.get_config_variable("region"):
        options["region"] = region
        session.set_config_variable("region", region)
    endpoints = ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), "s3")
    if not session.get_config_variable("ignore_configured_endpoint_urls") and (
        endpoint := endpoints.provide()
    ):
        options["endpoint"] = endpoint
        # Only then, since `client_options` displace the environment's, such as AWS_PROXY_URL.
        if endpoint.startswith("http://") and "AWS_ALLOW_HTTP" not in os.environ:
            options["client_options"] = {"allow_http": True}
    return options
