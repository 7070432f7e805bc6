"""`verify`, with Helm, GnuPG, cosign and a registry."""

import base64
import os
import re
import shutil
import subprocess
import tempfile

import pytest

from tests.support import servers
from tests.support.bystanders import repairs
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import over_secrets, rollout_is, run, stay
from tests.support.repositories import SETTINGS, repository
from tests.support.virtual import virtual_fleet

pytestmark = pytest.mark.long


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def pgp():
    """By signer: the secret keyring, and the public key as it is and in armour."""
    with tempfile.TemporaryDirectory() as home:
        gpg, keys = [servers.need("gpg"), f"--homedir={home}", "--batch", "--passphrase="], {}
        try:
            for name in ("trusted", "other"):
                call(*gpg, "--quick-generate-key", name, "rsa2048", "sign")
                exports = (["--export-secret-keys"], ["--export"], ["--export", "--armor"])
                keys[name] = [call(*gpg, *each, name).stdout for each in exports]
        finally:
            call("gpgconf", f"--homedir={home}", "--kill", "gpg-agent")
    return keys


def package(w, folder, version, pgp=None, signer=None, *templates):
    chart, flags = w.chart_folder(SETTINGS, *templates, chart_version=version), []
    if signer:
        (w.folder / "secring.gpg").write_bytes(pgp[signer][0])
        flags = ["--sign", f"--key={signer}", f"--keyring={w.folder / 'secring.gpg'}"]
    call("helm", "package", chart, "--destination", folder, *flags)
    call("helm", "repo", "index", folder)
    return folder / f"app-{version}.tgz"


def trusting(w, addon, *keys):
    w.api.apply(w.namespace())
    data = {f"key{index}": base64.b64encode(each).decode() for index, each in enumerate(keys)}
    w.api.apply(w.make("v1", "Secret", "keys", data=data))
    verify = {"secretRef": {"namespace": w.name, "name": "keys"}}
    return addon | {"spec": addon["spec"] | {"source": addon["spec"]["source"] | {"verify": verify}}}


def refused(w, addon, saying="verify"):
    w.writes()
    result = w.attempt(addon)
    assert (result.phase, saying in result.message, w.writes()) == ("failed", True, []), result.message


def runs(w):
    return w.api.get(w.config_map())["data"]["version"]


def test_provenance_of_a_remote_chart_and_no_cache_bypasses_it(w, pgp):
    _, binary, armoured = pgp["trusted"]
    with repository(w) as charts:
        for version, signer in (("1.0.0", "trusted"), ("2.0.0", "other"), ("3.0.0", None), ("4.0.0", "trusted")):
            package(w, charts.folder, version, pgp, signer)
        package(w, charts.folder, "4.0.0", None, None, w.account())
        for key in (binary, armoured, armoured.replace(b"\n", b"\r\n")):
            w.enable(trusting(w, charts.addon("1.0.0"), key))
        for version in ("2.0.0", "3.0.0", "4.0.0"):
            assert w.plan(charts.addon(version)).changed
            refused(w, trusting(w, charts.addon(version), binary))
        for keys in ([pgp["other"][1]], [b"junk"], []):
            refused(w, trusting(w, charts.addon("1.0.0"), *keys))
        w.enable(trusting(w, charts.addon("2.0.0"), binary, pgp["other"][2]))
    assert runs(w) == "2.0.0"


def test_provenance_of_a_local_archive(w, pgp):
    archive = package(w, w.folder, "1.0.0", pgp, "trusted")
    w.enable(addon := trusting(w, w.document({"helm": {"chart": str(archive)}}), pgp["trusted"][2]))
    package(w, w.folder, "1.0.0", None, None, w.account())
    refused(w, addon)


def test_cosign_verifies_the_digest_that_is_then_used(w, monkeypatch):
    cosign, env = servers.need("cosign"), os.environ | {"COSIGN_PASSWORD": ""}
    for name in ("trusted", "other"):
        call(cosign, "generate-key-pair", f"--output-key-prefix={w.folder / name}", env=env)
    trusted, other = ((w.folder / f"{name}.pub").read_bytes() for name in ("trusted", "other"))
    tls = servers.certificate(w)
    with servers.registry(w.folder, "reader:open-sesame", tls) as host:
        login = ["--username=reader", "--password=open-sesame", f"--ca-file={tls[0]}"]

        def push(version, *templates):
            archive = package(w, w.folder, version, None, None, *templates)
            done = call("helm", "push", archive, f"oci://{host}/charts", *login)
            return re.search(r"sha256:\w+", (done.stdout + done.stderr).decode())[0]

        def sign(digest, *flags):
            access = ["--registry-username=reader", "--registry-password=open-sesame", f"--registry-cacert={tls[0]}"]
            offline = ["--use-signing-config=false", "--tlog-upload=false", f"--key={w.folder / 'trusted.key'}"]
            call(cosign, "sign", "--yes", *offline, *access, *flags, f"{host}/charts/app@{digest}", env=env)

        def addon(version, *keys):
            source = {"chart": f"oci://{host}/charts/app", "version": version}
            return trusting(
                w, w.document({"helm": source | {"secretRef": {"namespace": w.name, "name": "login"}}}), *keys
            )

        w.api.create(
            w.namespace(),
            w.secret("login", username="reader", password="open-sesame", **{"ca.crt": tls[0].read_text()}),
        )
        sign(push("1.0.0"))
        sign(second := push("2.0.0"), "--new-bundle-format=false")
        push("3.0.0")
        w.enable(addon("1.0.0", other, trusted.replace(b"\n", b"\r\n")))
        refused(w, addon("2.0.0", other))
        refused(w, addon("*", trusted))

        # A signed chart under another version's tag.
        curl = ["curl", "--fail", "--user", "reader:open-sesame", "--cacert", tls[0]]
        kind, manifests = "application/vnd.oci.image.manifest.v1+json", f"https://{host}/v2/charts/app/manifests"
        manifest = call(*curl, "-H", f"Accept: {kind}", f"{manifests}/{second}").stdout
        call(*curl, "-XPUT", "-H", f"Content-Type: {kind}", "--data-binary", "@-", f"{manifests}/9.0.0", input=manifest)
        refused(w, addon("9.0.0", trusted), "holds version 2.0.0")

        # The tag moves to an unsigned chart while cosign runs.
        unsigned = package(w, w.folder, "2.0.0", None, None, w.account())
        (wrapper := w.folder / "bin" / "cosign").parent.mkdir()
        wrapper.write_text(
            f'#!/bin/sh\nhelm push {unsigned} oci://{host}/charts {" ".join(login)} >&2\nexec {cosign} "$@"\n'
        )
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
        w.enable(addon("2.0.0", trusted))
        assert (runs(w), w.api.get(w.account())) == ("2.0.0", None)
        refused(w, addon("2.0.0", trusted))


def test_a_failure_leaves_the_last_good_revision_in_force(home, pgp, private_home):
    w = home
    with repository(w) as charts, virtual_fleet(w, 1, app="enabled") as (there,):
        package(w, charts.folder, "1.0.0", pgp, "trusted")
        package(w, charts.folder, "2.0.0", pgp, "other")

        def publish(version):
            return put(w, trusting(w, charts.addon(version, state="enabled"), pgp["trusted"][1]))

        addon, document = publish("1.0.0"), put(w, over_secrets(w))
        with controller(w):
            rollout_is(w, document, updated=1)
            reaches(w, addon, "ready")
        publish("2.0.0")
        shutil.rmtree(private_home / "addonctl_cache_dir", ignore_errors=True)
        with controller(w):
            assert "stays in force" in reaches(w, addon, "failed")["message"]
            assert "clusters stay on their revision" in reaches(w, document, "failed")["message"]
            repairs(w, w.config_map())
            repairs(there, there.config_map())
            stay([w, there], "1.0.0", "1.0.0", key="version")
            trusting(w, addon, pgp["other"][1])
            run([w, there], "2.0.0", "2.0.0", key="version", seconds=15)
