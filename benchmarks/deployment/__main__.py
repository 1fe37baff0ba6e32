"""The benchmark of the estimate. It uses the models of `benchmarks.sources`."""

from dataclasses import replace

from benchmarks.deployment import measuring, summary
from benchmarks.deployment.models import subjects
from benchmarks.runner import each
from benchmarks.tables import keep

if __name__ == "__main__":
    named = {f"{case.name}-{model}": (case, model) for case, model in subjects()}
    examples = each(measuring.examples, named.items())
    left_out = {
        case.set: summary.fitted(examples[examples["set"] != case.set]) for case, _ in subjects()
    }
    calls = ((name, (case, model, left_out[case.set])) for name, (case, model) in named.items())
    table = summary.with_outcomes(each(measuring.estimates, calls))
    keep(table, "deployment")
    summary.report(table)
    coefficients = summary.fitted(examples).coefficients
    print("\nTo ship:", replace(summary.tuned(table), coefficients=coefficients))
