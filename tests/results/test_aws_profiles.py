"""A store in S3 is reached with the settings that the AWS command line would use."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ROLE = """<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>of-role</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey>
<SessionToken>dummy</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""
CREDENTIALS = """
[default]
aws_access_key_id = of-default
aws_secret_access_key = dummy
[team]
aws_access_key_id = of-team
aws_secret_access_key = dummy
"""
CONFIG = """
[default]
region = eu-west-1
endpoint_url = {url}
[profile team]
region = eu-west-2
services = own
[services own]
s3 =
  endpoint_url = {url}
[profile program]
credential_process = cat {home}/answer.json
endpoint_url = {url}
[profile role]
role_arn = arn:aws:iam::123456789012:role/reader
source_profile = team
region = eu-west-3
endpoint_url = {url}
[profile empty]
endpoint_url = {url}
"""


class Cloud(BaseHTTPRequestHandler):
    """An empty bucket, a service that hands out a role, and a metadata address that has nothing."""

    def do_GET(self):
        signed = re.search(r"Credential=([^/]+)/\d+/([^/]+)", self.headers["Authorization"] or "")
        self.server.seen.append(" ".join(signed.groups()) if signed else self.path)
        self.answer(200 if signed else 404, "<ListBucketResult></ListBucketResult>")

    do_PUT = do_GET

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200, ROLE)

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def seen(project, tmp_path):
    """The key and region of each signed request, and the path of any other."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as server:
        server.seen, url, home = [], f"http://127.0.0.1:{server.server_port}", tmp_path / "home"
        project.write(home / ".aws/credentials", CREDENTIALS)
        project.write(home / ".aws/config", CONFIG.format(url=url, home=home))
        answer = {"Version": 1, "AccessKeyId": "of-program", "SecretAccessKey": "dummy"}
        project.write(home / "answer.json", json.dumps(answer))
        project.env |= {
            "HOME": str(home),
            "EVAL_BANANA_CACHE_URL": "s3://bucket/eb",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": url,  # obstore's own search would not heed the line above.
            "NO_PROXY": "127.0.0.1",
        }
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server.seen
        server.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("variables", "signed"),
    [
        ({}, "of-default eu-west-1"),
        ({"AWS_PROFILE": "team"}, "of-team eu-west-2"),
        ({"AWS_PROFILE": "program", "AWS_REGION": "eu-north-1"}, "of-program eu-north-1"),
        ({"AWS_PROFILE": "role", "AWS_DEFAULT_REGION": "us-west-1"}, "of-role us-west-1"),
        ({"AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "dummy"}, "own eu-west-1"),
    ],
)
def test_the_profile_gives_the_key_the_region_and_the_endpoint(project, seen, variables, signed):
    project.env |= variables
    done = project.cli("eb", "cache", "info")
    assert (done.returncode, seen) == (0, [signed]), done.stderr


@pytest.mark.parametrize(
    ("profile", "words"), [("absent", "(absent) could not be found"), ("empty", "AWS_PROFILE")]
)
def test_a_profile_that_does_not_serve_is_a_warning(project, seen, profile, words):
    project.env["AWS_PROFILE"] = profile
    done = project.cli("eb", "cache", "info")
    assert "cannot be read" in done.stderr and words in done.stderr and seen == []
