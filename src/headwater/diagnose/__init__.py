"""Root-cause and impact analysis: where a change in the data began, and what it reached.

`diagnosis.diagnose` starts from a symptom and looks upstream. `timelines` loads each table's history,
`measures` and `changes` find what moved in its profiles, `ranking` orders the suspects, and `evidence`
describes each as a `Cause`. `impact.impact` starts from a known fault and looks downstream.
"""
