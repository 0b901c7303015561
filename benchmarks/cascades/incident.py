"""One case: a fault is drawn, the days are run with it, and a symptom that it truly causes is picked."""

import shutil
from collections import Counter
from random import Random

from benchmarks.cascades import bases, data_faults
from benchmarks.cascades.bases import DAY, Unusable
from benchmarks.cascades.cases import Case, Truth
from benchmarks.cascades.pipelines import code_path, delivery_path
from benchmarks.cascades.symptoms import Comparison

CONTROL = "no fault"
DRAWS = 30
LENGTHS = (1, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10)
# The shares of cases that have each trait.
WITH_HARMLESS, CONTROLS_WITH_HARMLESS = 1 / 3, 0.6
LEFT_HELD, SEEN_AFTER, WHOLE_TABLE = 0.2, 0.3, 0.1


def plant_case(root, base, kind, seed):
    """Returns the case, and why earlier draws were thrown away."""
    rng, rejected = Random(seed), Counter()
    # Drawn once, so that redrawing does not thin these cases out.
    with_harmless = rng.random() < (CONTROLS_WITH_HARMLESS if kind == CONTROL else WITH_HARMLESS)
    for _ in range(DRAWS):
        try:
            incident = _Incident(root, base, rng, with_harmless)
            return incident.control() if kind == CONTROL else incident.faulty(kind), rejected
        except Unusable as reason:
            rejected[str(reason)] += 1
            shutil.rmtree(root, ignore_errors=True)
    raise RuntimeError(f"Could not plant '{kind}' in {base.pipeline.label}: {dict(rejected)}")


class _Incident:
    def __init__(self, root, base, rng, with_harmless):
        self.root, self.base, self.pipeline, self.rng = root, base, base.pipeline, rng
        self.since = base.first_start + rng.randrange(bases.START_DAYS) * DAY
        self.until = self.since + (rng.choice(LENGTHS) - 1) * DAY
        self.harmless = rng.choice(self.pipeline.harmless) if with_harmless else None
        offsets = (-2, -1, 0, 0, 0, 1) if self.until > self.since else (-2, -1, 0, 0, 0)
        self.harmless_day = self.since + (rng.choice(offsets) if with_harmless else 0) * DAY
        self.edit = self.feed = self.spoiler = None
        # The last day that has been run, and the days that are held.
        self.today, self.held = min(self.since, self.harmless_day) - DAY, []

    def control(self):
        day = max(self.since, self.harmless_day)
        if day in self.base.unusual_days:
            raise Unusable("the day is unusual in itself")
        bases.copy(self.base.after(self.today), self.root)
        self._run_through(day)
        comparison = self._comparison()
        if any(comparison.wrong_columns(mart) for mart in self.pipeline.marts):
            raise RuntimeError(f"{self.root} differs from its base, with no fault planted")
        mart = self.rng.choice(self.pipeline.marts)
        return self._case(mart, self.rng.choice(comparison.columns(mart)), CONTROL, "no fault", None)

    def faulty(self, kind):
        truth, story = self._draw_data(kind) if kind in data_faults.KINDS else self._draw_code(kind)
        approve = self.rng.random() >= LEFT_HELD
        bases.copy(self.base.after(self.today), self.root)
        self._run_through(self.since - DAY)
        self._run_through(self.since, approve)
        if not self._comparison().differs(truth.table, truth.columns):
            raise Unusable("it changes too little on its first day")
        # A fault that got past the gates on its first day is waved through on the others.
        self._run_through(self.until, approve=not self.held)
        if self.held and self.today not in self.held:
            raise Unusable("only its earlier days are held")

        symptoms = self._symptoms(truth.table)
        if _in_windows(symptoms) and self.rng.random() < SEEN_AFTER:
            self._run_through(self.until + self.rng.randint(1, 3) * DAY)
            symptoms = _in_windows(self._symptoms(truth.table))
        if not symptoms:
            raise Unusable("no mart is noticeably wrong")
        mart = self.rng.choice(list(symptoms))
        column = None if self.rng.random() < WHOLE_TABLE else self.rng.choice(symptoms[mart])
        return self._case(mart, column, kind, f"{story}, until {self.until}", truth)

    def _draw_data(self, kind):
        feeds = [feed for feed in self.pipeline.feeds if feed.snapshot == (kind == data_faults.SNAPSHOT)]
        self.feed = self.rng.choices(feeds, [len(feed.measures) + len(feed.categories) for feed in feeds])[0]
        self.spoiler = data_faults.KINDS[kind](self.rng, self.feed, self._good_delivery(self.since))
        if not self.spoiler:
            raise Unusable("the feed does not suit it")
        truth = Truth(f"raw.{self.feed.name}", list(self.spoiler.columns), self.since, "data")
        return truth, self.spoiler.description

    def _draw_code(self, kind):
        self.edit = self.rng.choice([edit for edit in self.pipeline.faults if edit.kind == kind])
        # Left to chance, the two would seldom share a file, which is the hardest to tell apart.
        if self.harmless and self.rng.random() < 0.3:
            self.harmless = self.rng.choice([e for e in self.pipeline.harmless if e.table == self.edit.table])
        return Truth(self.edit.table, list(self.edit.columns), self.since, "code"), str(self.edit)

    def _run_through(self, last, approve=True):
        """In as few runs as the changes of code allow."""
        while self.today < last:
            first = self.today + DAY
            self.today = min(last, self.harmless_day - DAY) if first < self.harmless_day else last
            self._write_code(first)
            self.base.deliver(self.root, first, self.today)
            if self.spoiler:
                self._spoil(first, self.today)
            held = bases.run(self.root, self.pipeline.name, first, self.today, approve)
            self.held += [] if approve else held

    def _write_code(self, day):
        edits = [(self.edit, self.since <= day <= self.until), (self.harmless, self.harmless_day <= day)]
        texts = {}
        for edit, in_force in edits:
            if edit:
                path = code_path(edit.table)
                text = texts.setdefault(path, (self.base.after(day) / path).read_text())
                if edit.old not in text:
                    raise Unusable(f"{path} has no `{edit.old}` to edit")
                texts[path] = text.replace(edit.old, edit.new, 1) if in_force else text
        for path, text in texts.items():
            (self.root / path).write_text(text)

    def _spoil(self, first, last):
        for day in (first + n * DAY for n in range((last - first).days + 1)):
            path = self.root / delivery_path(self.pipeline.name, self.feed.name, day)
            is_bad = self.since <= day <= self.until
            # A snapshot is also sent out of turn: once to start the fault, and once to mend it.
            if (is_bad and path.exists()) or (self.feed.snapshot and day in (self.since, self.until + DAY)):
                frame = self._good_delivery(day)
                path.unlink(missing_ok=True)  # the base shares it
                (self.spoiler.apply(frame) if is_bad else frame).to_csv(path, index=False)

    def _good_delivery(self, day):
        paths = [path for dated, path in self.base.deliveries(self.feed.name) if dated <= day]
        return data_faults.read(self.base.folder / paths[-1])

    def _comparison(self):
        return Comparison(self.root, self.base.after(self.today), self.today, self.today in self.held)

    def _symptoms(self, faulty_table):
        """The wrong columns of each mart downstream of the fault."""
        comparison, found = self._comparison(), {}
        for mart in self.pipeline.marts:
            # What spans several days is changed by a held day's mere absence.
            if mart.table != faulty_table and not (self.held and mart.whole):
                wrong = comparison.wrong_columns(mart)
                found[mart] = [column for column in wrong if not (self.held and column in mart.windows)]
        return {mart: columns for mart, columns in found.items() if columns}

    def _case(self, mart, column, fault, story, truth):
        later = "later day" if self.today <= self.until else "after it ended"
        seen = "first day" if self.today == self.since else later
        harmless = self.harmless and f"{self.harmless.kind} in {self.harmless.table} on {self.harmless_day}"
        return Case(
            root=str(self.root),
            pipeline=self.pipeline.label,
            symptom=f"{mart.table}.{column}" if column else mart.table,
            day=self.today,
            held=self.today in self.held,
            fault=fault,
            seen=seen if truth else None,
            story=story,
            harmless=harmless,
            truth=truth,
        )


def _in_windows(symptoms):
    found = {mart: [c for c in columns if c in mart.windows] for mart, columns in symptoms.items()}
    return {mart: columns for mart, columns in found.items() if columns}
