"""If changing one input cell changes an output cell, `why` names that input cell, even where it has a doubt."""

from random import Random

import numpy as np
import pandas as pd
import pytest

from headwater.tracking import provenance, session, track

# Each leaves a frame or series `df`. Its rows are told apart by `id` if it has one, and otherwise by label.
IDIOMS = r"""
df['x'] = df.q / len(df[df.q > 1])
df['x'] = df.q / len(df[df.q > 3])
n = len(df[df.q > 3]); df['x'] = (df.p + 3) / n
n = len(df[df.q > 3]); df['x'] = df.q.clip(3, n + 0)
df['x'] = df.p + len(df[df.q > 99])
df['x'] = df.p / df[df.q > 1].shape[0]
df['x'] = df.p / df.q[df.q > 1].size
df['x'] = df.p / len(df.drop_duplicates('k'))
df['x'] = df.p / len(df.groupby('k'))
df['x'] = df.p / df.groupby('k').ngroups
df['x'] = df.p / len(df.merge(other, on='k'))
df['x'] = df.p / len(pd.get_dummies(df.k).columns)
df['x'] = f"{len(df.query('q > 1'))} rows"
df['x'] = df[df.q > 99].empty
df['x'] = 'a' in df.set_index('k').p.iloc[:1]
df['x'] = df.p / df[df.q > 1].p.sum()
df['x'] = df.p / df.p[df.q > 1].mean()
df['x'] = df.p + df.query('q > 99').p.sum()
df['x'] = df.p / df.dropna().p.count()
df['x'] = df.p - df[df.q > 1][['p', 'n']].mean()['p']
top = df.groupby('k').q.sum().nlargest(1).index; df['x'] = df.p.where(df.k.isin(top), 0)
top = df.groupby('k').q.sum().nlargest(1).index; df.loc[df.k.isin(top), 'p'] = 0.0
top = df.k.value_counts().index[:1]; df['x'] = np.where(df.k.isin(top), df.k, 'other')
top = df.groupby('k').q.sum().nlargest(1).index; df = df[df.k.isin(top)].p.reset_index(drop=True)
df['x'] = df.p.mask(df.index.isin(df[df.q > 3].index))
df['x'] = df.k.isin(df[df.q > 4].k)
df['x'] = df.k.isin([k for k, q in zip(df.k, df.q) if q > 99])
df['x'] = df.k.isin(set(df.k[df.q > 4]))
df = df.groupby('k').p.sum()
df = df.groupby(['k', 'd'], as_index=False).agg(x=('p', 'max')).set_index(['k', 'd'])
df = df[df.q > 1].groupby('k').p.mean()
df = df.sort_values('q').groupby('k').p.first()
df = df.sort_values('q').groupby('k').agg(x=('p', 'last'))
df = df.groupby('k').size()
df = df[df.q > 1].k.value_counts()
df = df[df.q > 1].k.value_counts(normalize=True)
df = df[df.q > 1][['p']].describe()
df['x'] = df.groupby('k').p.transform('sum')
df['x'] = df[df.q > 1].groupby('k').p.transform('sum')
df['x'] = df.groupby('k').p.cumsum()
df['x'] = df.groupby('k').cumcount()
df['x'] = df.groupby('k').ngroup()
df['x'] = df.groupby('k').p.rank()
df['x'] = df.sort_values('q').groupby('k').p.shift()
df['x'] = df.groupby('k').n.ffill()
df['x'] = df.groupby('k').p.rolling(2).sum().reset_index(level=0, drop=True)
df['x'] = df.groupby('k').rolling(2).p.sum().reset_index(level=0, drop=True)
df['x'] = df.k.map(df.groupby('k').p.sum())
df['x'] = df.k.map(other.set_index('k').r)
df['x'] = df.k.map(other[other.r > 1].set_index('k').r)
df['x'] = df.k.map(dict(zip(other.k, other.r)))
df = df.merge(other, on='k')
df = df.merge(other, on='k', how='left')
df = df.merge(other[other.r > 1], on='k', how='left')
df = other.merge(df, on='k', how='right')
df = df.join(other.set_index('k'), on='k')
df = df.set_index('k').assign(x=other.set_index('k').r).reset_index()
df = df.merge(other, on='k').groupby('r').p.sum()
df = pd.concat([df.groupby('k').p.sum(), other.set_index('k').r], axis=1)
df = df.groupby('k').p.sum() * other.set_index('k').r
df = df.set_index('d').resample('MS').q.sum()
df = df.resample('MS', on='d').q.sum()
df = df.resample('MS', on='d')[['p', 'q']].mean()
df = df[df.q > 1].set_index('d').p.resample('W').agg(['sum', 'count'])
df = df.set_index('d').resample('20D').p.sum()
df = df.set_index('d').resample('MS').p.ohlc()
df = df.set_index('d').groupby('k').resample('MS').q.sum()
df = df.groupby(pd.Grouper(key='d', freq='MS')).q.sum()
df['x'] = df.rolling(2).p.sum()
df['x'] = df.expanding().p.sum() + df.ewm(2).p.mean()
df['x'] = df.p.rolling(len(df[df.q > 4])).sum()
df = df[df.q > 1]; df['x'] = df.p.cumsum()
df = df[df.q > 1]; df['x'] = df.p.shift(2)
df = df[df.q > 1]; df['x'] = df.p.rank()
df = df[df.q > 1]; df['x'] = pd.qcut(df.p, 2, labels=False)
df = df[df.q > 1]; df['x'] = df.duplicated('k')
df = df[df.q > 1]; df['x'] = range(len(df))
df = df.sort_values('q'); df['x'] = df.p.diff()
df = df.sort_values('q'); df['x'] = df.p.rolling(2).sum()
df = df.sort_values('q'); df.iloc[0, 2] = 0.0
df = df.sort_values('q').reset_index(drop=True); df['x'] = df.index + 1
df = df.sort_values('q').reset_index(drop=True).reset_index()
df = df.set_index('k').sort_index(kind='stable'); df['x'] = df.p.cumsum(); df = df.reset_index()
df['n'] = df.n.ffill()
df['n'] = df.n.bfill(limit=1)
df['n'] = df.n.interpolate()
df['x'] = df.p[df.q > 1]
df['x'] = df.p[df.q > 0]
df['x'] = df[df.q > 1].p + df.p
df['x'] = df.sort_values('q').p.to_numpy()
df['x'] = df.sort_values('q', ignore_index=True).p
df['x'] = df.p.where(df.q > 1, 0)
df.loc[df.q > 3, 'p'] = 0.0
df['x'] = df.sort_values('q').p.iloc[-1]
df['x'] = df[df.q > 1].p.iloc[1]
df['x'] = df.sort_values('q').iloc[0].name
df['x'] = df.nlargest(2, 'q').p.sum()
df['x'] = df.sort_values('q').head(2).p.sum()
df['x'] = df[df.q > 1][:2].p.sum()
df['x'] = df.drop_duplicates('k').p.sum()
df['x'] = df.groupby('k').head(1).p.sum()
df['x'] = df.groupby('k').filter(lambda g: g.q.sum() > 6).p.sum()
df['x'] = df.loc[df.q.idxmax(), 'p']
df['x'] = df.set_index('id').p.loc[2]
df['x'] = df[df[['p', 'q']].sum().idxmax()]
df['x'] = df.p * sum(row.q for row in df.itertuples())
df['x'] = [row['p'] * 2 for _, row in df.iterrows()]
df['x'] = df.p * max(df.q)
df['x'] = df.p * bool((df.q > 99).any())
df['x'] = 1 if df.q.max() > 99 else 0
rate = 0.5 if df.q.max() > 99 else 0.25; df['x'] = df.p * rate
big = df.q.max() > 99; df['x'] = df.p if big else df.n
if len(df[df.q > 1]) > 4:\n    df['x'] = df.p\nelse:\n    df['x'] = df.n
seen = []; df['x'] = df.p.map(lambda p: seen.append(p) or sum(seen))
total = {'p': 0}; df['x'] = df.p.apply(lambda p: total.update(p=total['p'] + p) or total['p'])
df['x'] = df.eval('p - p.mean()')
df['x'] = df.p + df.pivot_table(index='k', columns='id', values='p').shape[0]
df['x'] = df.k.astype('category').cat.categories[0]
df['x'] = pd.factorize(df.k)[0]
df['x'] = np.argsort(df.q.values)
""".strip().splitlines()


def inputs():
    days = ["2024-01-05", "2024-01-20", "2024-02-03", "2024-02-10", "2024-04-01", "2024-04-02"]
    orders = {
        "id": range(6),
        "k": list("ababca"),
        "p": [1.5, 2.25, 4.0, 8.5, 16.0, 33.0],
        "q": [3, 1, 5, 2, 6, 4],
        "n": [7, np.nan, np.nan, 11, np.nan, 20],
        "d": pd.to_datetime(days),
    }
    return {"df": pd.DataFrame(orders), "other": pd.DataFrame({"k": list("bac"), "r": [1.0, 2.0, 3.0]})}


def changes():
    """A key gets a value that no other has, since keys that might have matched, and did not, are not named."""
    others = {"k": ["Z"], "p": [-7.0, 500.0], "q": [0, 100], "n": [np.nan, 50.0], "r": [0.5, 9.0]}
    for name, frame in inputs().items():
        for column in frame.columns.drop("id", errors="ignore"):
            for row in frame.index:
                for value in others.get(column, [pd.Timestamp("2023-11-11")]):
                    changed = inputs()
                    changed[name].loc[row, column] = value
                    yield (name, row, column), changed


CHANGES = list(changes())


def outcome(code, frames):
    scope = {"pd": pd, "np": np, **frames}
    exec(code, scope)
    return scope["df"].to_frame("x") if scope["df"].ndim == 1 else scope["df"]


def cells(frame):
    """By row and column, each cell's position and value."""
    labels = frame["id"] if "id" in frame.columns else frame.index
    return {
        (label, column): (
            position,
            repr(value if not isinstance(value, int | float) else round(float(value), 6)),
        )
        for position, (label, row) in enumerate(zip(labels, frame.to_numpy(object), strict=True))
        for column, value in zip(frame.columns, row, strict=True)
    }


def check(idiom):
    """Return how many output cells any change reached."""
    code = compile(idiom.replace("\\n", "\n"), "idiom", "exec")
    with session():
        asked = provenance(outcome(code, {name: track(frame, name) for name, frame in inputs().items()}))
    before, matters = cells(outcome(code, inputs())), {}
    for cell, changed in CHANGES:
        after = cells(outcome(code, {name: frame.copy() for name, frame in changed.items()}))
        for key in before.keys() & after.keys():
            if before[key][1] != after[key][1]:
                matters.setdefault((before[key][0], key[1]), set()).add(cell)
    for (row, column), needed in matters.items():
        answer = asked.why(row, column)
        assert not needed - {item[:3] for item in answer}, (idiom, row, column)
    return len(matters)


@pytest.mark.slow
@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom(idiom):
    assert check(idiom)


# Each leaves a frame `df` that still has its columns.
STEPS = """
df = df[df.q > 1]
df = df[df.p < df.p.mean() + df.q]
df = df.dropna(subset='n', ignore_index=True)
df = df.sort_values('q', kind='stable')
df = df.sort_values('p', ascending=False).reset_index(drop=True)
df = df.drop_duplicates('k', keep='last')
df = df.iloc[1:]
df = df.groupby('k').tail(2)
df = df.drop(df[df.q > 5].index)
df = pd.concat([df[df.q > 3], df[df.q <= 3]])
df = df.merge(other[other.r > 1], on='k').drop(columns='r')
df = df.merge(other, on='k', how='left'); df['p'] = df.p * df.pop('r')
df['p'] = df.p.cumsum()
df['p'] = df.p + df.p.shift(-1, fill_value=0)
df['p'] = df.p / df.groupby('k').p.transform('sum')
df['q'] = df.q + df.groupby('k').cumcount()
df['p'] = df.p.where(df.q > 2, df.n.ffill())
df['n'] = df.n.fillna(df.n[df.q > 1].median())
df.loc[df.q > 3, 'p'] = df.q
df['p'] = df.p.rolling(2, min_periods=1).sum()
df['p'] = df.p.to_numpy() + df.sort_values('q', kind='stable').p
df['q'] = df.q + df.k.map(df.k.value_counts())
""".strip().splitlines()
LAST_STEPS = ["df['x'] = df.p.sum()", "df = df.groupby('k').p.last()", "df['x'] = df.q.diff()"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_a_random_pipeline(seed):
    random = Random(seed)
    check("; ".join([*random.sample(STEPS, 3), random.choice(LAST_STEPS)]))
