import os
import shlex
import subprocess

import pytest

from hotpave.model.errors import HotpaveError
from hotpave.model.secrets import concealed, revealed_flags

SHOW = "printf '<%s>'"


def run(command, **env):
    return subprocess.run(command, shell=True, env=os.environ | env, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("A=b API_TOKEN=hush printenv API_TOKEN A", "API_TOKEN", "hush"),
        ("export DB_PASS='hush; hush';printenv DB_PASS", "DB_PASS", "hush; hush"),
        ('env PGPASSWORD="hush \\" hush" printenv PGPASSWORD', "PGPASSWORD", 'hush " hush'),
        ("secret=hush\\ hush printenv secret", "secret", "hush hush"),
        ("sh -c 'SIGNING_KEY=hush printenv SIGNING_KEY'", "SIGNING_KEY", "hush"),
        ('sh -c "true; GH_TOKEN=hush printenv GH_TOKEN"', "GH_TOKEN", "hush"),
        (f"{SHOW} 'AWS_SECRET_ACCESS_KEY=hush hush' b", "AWS_SECRET_ACCESS_KEY", "hush hush"),
        (f"{SHOW} CFLAGS='-O2 -DAPIKEY=hush -g'", "APIKEY", "hush"),
        (f"{SHOW} --api-token=hush b", "api_token", "hush"),
    ],
)
def test_a_concealed_command_does_the_same_with_the_value_from_the_environment(command, name, value):
    hidden = concealed(command)
    assert "hush" not in hidden and concealed(hidden) == hidden
    assert run(hidden, **{name: value}) == run(command)


@pytest.mark.parametrize(
    "command",
    [
        "make CFLAGS='-O2 -DKEY_SIZE=256 -DMAX_TOKENS=99' PASS=2 TOKENIZER=fast MONKEY=x",
        "cmake -DWITH_AUTH=ON .",
        'TOKEN="$CI_TOKEN" PASSWORD=$(cat file) make',
    ],
)
def test_what_is_no_secret_stays(command):
    assert concealed(command) == command


def test_flags_get_their_values_back(monkeypatch):
    hidden = concealed("-O2 -DLICENCE_KEY='\"a b\"'")
    with pytest.raises(HotpaveError, match="LICENCE_KEY"):
        revealed_flags(hidden)
    monkeypatch.setenv("LICENCE_KEY", '"a b"')
    assert shlex.split(revealed_flags(hidden)) == ["-O2", '-DLICENCE_KEY="a b"']
