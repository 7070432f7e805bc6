"""planner/objects/related.py, certificates.py and hashes.py: generated values that must match each other."""

import datetime
import textwrap

import bcrypt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from addonctl.planner.objects import certificates, generated, hashes
from tests.support.scenes import Scene, body, edited, s, written


def certificate(name, key, issuer, signer, *hosts):
    subject, issued_by = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer))
    day = datetime.datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(issued_by, subject, key.public_key(), 1, day, day)
    for extension in (
        x509.BasicConstraints(ca=not hosts, path_length=None),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        *([x509.SubjectAlternativeName(map(x509.DNSName, hosts))] if hosts else ()),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(signer, None).public_bytes(serialization.Encoding.PEM).decode()


def pem(key):
    forms = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*forms).decode()


def issued(hosts=("a.example",), name="server", with_ca_key=False):
    """What one render of a chart with genCA and genSignedCert gives."""
    ca, key = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
    return (
        s.secret("tls", crt=certificate(name, key, "ca", ca, *hosts), key=pem(key)),
        s.secret("ca", crt=certificate("ca", ca, "ca", ca), **{"key": pem(ca)} if with_ca_key else {}),
        s.secret("unrelated", key=pem(Ed25519PrivateKey.generate())),
    )


def installed(**chart):
    return Scene().have(*issued(**chart), twin=issued(**chart), revision="r")


def again(scene, regenerate=(), **chart):
    return scene.enable(*issued(**chart), twin=issued(**chart), revision="r", regenerate=regenerate)


def test_a_certificate_is_renewed_with_its_key_and_its_issuer():
    plan = again(installed())
    assert (written(plan), plan.warnings) == (set(), ())
    assert written(again(installed(), ["secret/ca"])) == {"tls", "ca"}


@pytest.mark.parametrize(
    ("chart", "own", "renewed"),
    [
        ({}, None, True),
        ({"with_ca_key": True}, None, False),
        ({}, issued(name="theirs")[1] | {"stringData": issued(name="theirs")[0]["stringData"]}, False),
        ({}, s.secret("ca", crt="not a certificate"), False),
    ],
)
def test_a_lost_certificate_renews_its_issuer_unless_that_may_be_in_use_elsewhere(chart, own, renewed):
    scene = installed(**chart)
    scene.remove(s.secret("tls"))
    if own:
        edited(scene, own, data={"crt": scene.body(own)["data"]["crt"]})
    plan = again(scene, **chart)
    sent = body(plan, s.secret("ca"))
    assert bool(sent and sent["data"] != scene.get(s.secret("ca"))["data"]) is renewed
    assert any("do not match each other" in each for each in plan.warnings) is not renewed


@pytest.mark.parametrize(
    ("chart", "warns"),
    [({"hosts": ("a.example", "b.example")}, True), ({"hosts": ("b.example",), "name": "other"}, False)],
)
def test_a_host_that_the_charts_own_certificate_lacks_is_told(chart, warns):
    assert ["lacks b.example." in each for each in again(installed(), **chart).warnings] == [True] * warns


def test_what_pem_blocks_hold():
    tls, ca, _ = (each["stringData"] for each in issued())
    broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
    leaf, key, root = map(certificates.material, (textwrap.indent(tls["crt"], "  ") + broken, tls["key"], ca["crt"]))
    assert (leaf.hosts, leaf.authorities, len(root.authorities)) == ({"a.example"}, set(), 1)
    assert key.private_keys < leaf.links and len(leaf.links & root.links) == 1


def login(password, user="name-1234"):
    return (
        s.secret("password", key=password),
        s.secret("url", url=f"db://{user}:{password}@a"),
        s.secret("other", key=user),
    )


@pytest.mark.parametrize(
    ("named", "url"), [("password", "db://old-user-1:new-password@a"), ("url", "db://new-user-1:new-password@a")]
)
def test_a_value_and_those_that_contain_it_change_together(named, url):
    twin = login("twin-password", "twin-user-1")
    scene = Scene().have(*login("old-password", "old-user-1"), twin=twin, revision="r")
    plan = scene.enable(*login("new-password", "new-user-1"), twin=twin, revision="r", regenerate=[f"secret/{named}"])
    assert generated.plain(body(plan, s.secret("url"))["data"]["url"]) == url
    assert written(plan) == {"password", "url", *["other"] * (named == "url")}


def test_a_new_field_gets_the_password_that_is_in_use():
    scene = Scene().have(login("old-password")[0], twin=login("twin-password")[:1], revision="r")
    plan = scene.enable(*login("new-password")[:2], twin=login("twin-password")[:2], revision="r")
    assert (generated.plain(body(plan, s.secret("url"))["data"]["url"]), plan.warnings) == (
        "db://name-1234:old-password@a",
        (),
    )


def test_a_part_counts_plain_or_in_base64_if_it_is_long_enough():
    cases = (("a password b", "password"), ("a cGFzc3dvcmQ= b", "password"), ("a short b", "short"))
    assert [generated.contains(*each) for each in cases] == [True, True, False]
    known = {"short": "x", "password": "new", "password-2": "second"}
    values = (7, "short", "a short one", "password-2 password")
    assert [generated.substituted(each, known) for each in values] == [7, "x", "a short one", "second new"]


def salted(password):
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()


def with_hash(password, user="admin"):
    return s.secret("password", key=password), s.secret("users", auth=f"{user}:{salted(password)}")


def test_a_salted_hash_stays_while_its_password_does_and_follows_the_one_in_use():
    def plan(password, user="admin"):
        return scene.enable(*with_hash(password, user), twin=with_hash(password, user), revision="r")

    def sent(plan):
        return generated.plain(body(plan, s.secret("users"))["data"]["auth"]).encode().split(b":")

    scene = Scene().have(*with_hash("first-password"), twin=with_hash("first-password"), revision="r")
    assert not written(plan("first-password"))
    assert bcrypt.checkpw(b"second-password", sent(plan("second-password"))[1])
    assert sent(plan("first-password", "root"))[0] == b"root"
    scene.remove(s.secret("users"))
    random = scene.enable(*with_hash("random-password"), twin=with_hash("twin-password"), revision="r")
    assert bcrypt.checkpw(b"first-password", sent(random)[1])


def test_only_a_line_that_is_no_hash_is_tried_as_a_password():
    inner = salted("x")
    made = {each: salted(each) for each in ("word", "", "two\nlines", inner, "unknown")}
    assert hashes.inputs_of([7, *made.values()], ["other", "", "two\nlines", inner, "word"]) == {made["word"]: "word"}


def test_a_field_that_cannot_be_rehashed_stays_as_it_is():
    old, new, twin, unknown = salted("old"), salted("new"), salted("new"), salted("unknown")
    passwords = {new: "new"}
    for fresh, held in ((f"{new} {unknown}", old), ("no hash", "held"), (new, 7), (f"a {new}", f"c {old} {old}")):
        other = f"b {twin}" if fresh.startswith("a ") else fresh.replace(new, twin)
        assert hashes.following(fresh, other, held, passwords) == held
    assert hashes.following(f"a {new}", f"b {twin}", f"c {old}", passwords) == f"c {new}"


def test_a_new_password_renews_no_certificate_and_a_lost_copy_of_one_is_filled_in():
    def render():
        tls, ca, _ = issued()
        return tls, ca, s.config_map(bundle=ca["stringData"]["crt"])

    scene = Scene().have(*render(), twin=render(), revision="r")
    scene.remove(s.config_map())
    plan = scene.enable(*render(), s.secret(key="random-1"), twin=(*render(), s.secret(key="random-2")), revision="r")
    assert written(plan) == {"settings", "credentials"}
    assert body(plan, s.config_map())["data"]["bundle"] == generated.plain(scene.get(s.secret("ca"))["data"]["crt"])


def test_a_lost_issuer_renews_the_certificate_and_the_key_under_it():
    scene = installed()
    scene.remove(s.secret("ca"))
    assert written(again(scene)) == {"tls", "ca"}


def test_copies_of_a_password_are_renewed_together_and_are_no_certificates():
    def render(run):
        return (
            s.secret("a", key=f"password-{run}"),
            s.secret("b", key=f"password-{run}"),
            s.secret("c", key=f"another-{run}"),
        )

    scene = Scene().have(*render(1), twin=render(0), revision="r")
    assert written(scene.enable(*render(2), twin=render(0), revision="r", regenerate=["secret/a"])) == {"a", "b"}
    edited(scene, s.secret("b"), data=scene.body(s.secret(key="the user's own"))["data"])
    assert scene.enable(*render(2), twin=render(0), revision="r").warnings == ()


def test_a_renewal_changes_only_the_values_that_the_chart_makes_of_it():
    def render(run):
        pair = s.secret("pair", one=f"first-of-{run}", two=f"second-of-{run}")
        return pair, s.secret("url", url=f"db://first-of-{run}@a"), s.secret("own", key=f"unrelated-{run}")

    scene = Scene().have(*render(1), twin=render(0), revision="r")
    edited(scene, s.secret("own"), data=scene.body(s.secret(key="copied first-of-1"))["data"])
    plan = scene.enable(*render(2), twin=render(0), revision="r", regenerate=["secret/pair"])
    sent = [generated.plain(*body(plan, s.secret(name))["data"].values()) for name in ("url", "own")]
    assert sent == ["db://first-of-2@a", "copied first-of-1"]


@pytest.mark.parametrize(("replaced", "renewed"), [("tls", False), ("unrelated", True)])
def test_a_key_that_cannot_be_read_stops_the_renewal_of_its_own_certificate_only(replaced, renewed):
    scene = installed()
    scene.remove(s.secret("ca"))
    edited(scene, s.secret(replaced), data=scene.get(s.secret(replaced))["data"] | {"key": "bm90IGEga2V5"})
    sent = body(again(scene), s.secret("tls"))
    assert (sent["data"] != scene.get(s.secret("tls"))["data"]) is renewed
