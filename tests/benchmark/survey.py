"""Times every route, page and command that `surface.py` finds."""

import json
import re
import statistics
import sys
import time
from contextlib import contextmanager
from datetime import timedelta

from gentian_console.base import times
from gentian_console.external.kube import kinds
from tests.benchmark import baselines, estate, past, story, surface
from tests.benchmark.figures import Figure, median, seconds

ROUNDS = 3  # of a read, after its first
SLOW_SECONDS = 2  # a read that takes longer is repeated only once
READ_GOAL = 1 / 5  # of the listing's time
MONTHS = ("closed", "open", "present")


def steps_of(part):
    """Each as its text, its body and the name under which its answer is kept."""
    for step in part:
        text, body = (step, None) if isinstance(step, str) else step
        text, _, kept_as = text.partition(" -> ")
        yield text, body, kept_as


def name_of(text):
    """The route or the command of a step, as `surface.py` has it."""
    if text.startswith("gentian"):
        return max((command for command in surface.commands() if f"{text} ".startswith(f"{command} ")), key=len)
    method, path = text.replace("{C}", "/v1/clusters/test").split()
    return f"{method} {surface.routes()[surface.route_of(method, re.sub('{.*?}', '1', path))]}"


def scripted():
    steps = steps_of([*story.BEFORE_READS, *story.AFTER_READS, *story.COMMANDS])
    return {name_of(text) for text, _, _ in steps} | story.TIMED_ELSEWHERE | story.NOT_TIMED.keys()


def reads():
    """The name and the path of each. One that names a month is read for each kind of month."""
    of_api = {f"GET {path}": path for (method, _), path in surface.routes().items() if method == "GET"}
    for name, template in (of_api | {page: page for page in surface.pages()}).items():
        if name not in story.NOT_TIMED.keys() | story.TIMED_ELSEWHERE:
            path = re.sub(r"{(?!month)\w+}", lambda found, template=template: _value_for(found, template), template)
            for month in MONTHS if "{month}" in path else [""]:
                yield name.replace("{month}", f"{{{month} month}}"), path.replace("{month}", f"{{{month}}}")
    yield from ((path.replace("{C}", "GET /v1/clusters/{cluster}"), path) for path in story.MORE_READS)


def _value_for(parameter, template):
    before, after = template[: parameter.end()], template[parameter.end() :]
    for key in sorted(story.NAMES, key=len, reverse=True):
        last = key.rindex("}") + 1
        if before.endswith(key[:last]) and after.startswith(key[last:]):
            return story.NAMES[key]
    raise LookupError(f"Say in story.NAMES what {parameter[0]} is in {template}")


def commands_without_steps():
    """They are run with no argument."""
    return sorted(set(surface.commands()) - scripted())


class Survey:
    def __init__(self, shape):
        self.shape, months = shape, past.months()
        self.failed = []
        self.values = {
            "C": shape.first.routes,
            "cluster": shape.first.name,
            "server": shape.http.base_url,
            "token": shape.token,
            "before_all": months[0] - 2,
            "before_any": months[0] - 1,
            "closed": months[-2],
            "open": months[-1],
            "present": months[-1] + 1,
            "later": (times.now() + timedelta(days=90)).date(),
            "accounts_csv": estate.accounts_csv(shape, cost_center="NEW"),
        }

    def figures(self):
        for name in ("t3-dev", "t3-test", "loose-0", "loose-1", "loose-2"):
            self.shape.first.plane.http.post(kinds.NAMESPACE.path(), json={"metadata": {"name": name}})
        yield from self.play(story.BEFORE_READS)
        self.shape.console.run("reconcile", "--cluster", self.shape.first.name)
        self.values["commit"] = self.shape.http.get(f"{self.shape.first.routes}/changes").json()["changes"][0]["commit"]
        listing = median(lambda: baselines.kubectl_get_quotas(self.shape), 7)
        of_all_clusters = story.OF_ALL_CLUSTERS if len(self.shape.clusters) > 1 else []
        for name, path in [*reads(), *((path, path) for path in of_all_clusters)]:
            with self.noting_failure(name):
                yield self.read(name, path.format_map(self.values), listing)
        yield from self.play(commands_without_steps())
        yield from self.play([*story.AFTER_READS, *story.COMMANDS])
        yield Figure("Steps of the survey that failed", len(self.failed), at_most=0, unit="steps")

    @contextmanager
    def noting_failure(self, name):
        """A run is too long to give up for one step. A KeyError is a step that needs a failed one's answer."""
        try:
            yield
        except (AssertionError, KeyError) as failure:
            print(f"FAILED {name}: {failure!r}", file=sys.stderr)
            self.failed.append(name)

    def read(self, name, path, listing):
        client = self.shape.http if path.startswith(("/v1/", "/metrics")) else self.shape.browser

        def read():
            return seconds(lambda: client.get(path, follow_redirects=True))

        first = read()
        later = statistics.median(read() for _ in range(ROUNDS if first < SLOW_SECONDS else 1))
        return Figure(name, later, listing, READ_GOAL * listing, first=first)

    def play(self, part):
        for text, body, kept_as in steps_of(part):
            carry_out = self.run if text.startswith("gentian") else self.send
            with self.noting_failure(text):
                started = time.perf_counter()
                answer = carry_out(text.format_map(self.values), self.filled(body))
                took = time.perf_counter() - started
                if kept_as:
                    self.values[kept_as] = json.loads(answer) if answer.startswith("{") else answer.strip()
                yield Figure(name_of(text), took)

    def filled(self, body):
        if isinstance(body, dict):
            return {key: self.filled(value) for key, value in body.items()}
        return body.format_map(self.values) if isinstance(body, str) else body

    def send(self, text, body):
        return self.shape.http.request(*text.split(), json=body).text

    def run(self, text, body):
        program, *arguments = text.split()
        stdin = json.dumps(body) if isinstance(body, dict) else body or ""
        if program == "gentian-console":
            return self.shape.console.run(*arguments, stdin=stdin)
        return self.shape.gentian(*arguments, stdin=stdin)
