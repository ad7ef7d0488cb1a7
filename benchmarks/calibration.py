"""Does a model trained afresh at the λ that ``calibrate`` gives land where it predicted?"""

import argparse

from benchmarks.tables import dataset_of, run, spec_of
from fairtune.api.results import calibrate
from fairtune.api.studies import storage_or_scratch
from fairtune.metrics import target_value
from fairtune.models.problem import Problem
from fairtune.training.trial_trainer import TrialTrainer
from fairtune.training.trials import Proposal

LIMITS = (0.03, 0.05, 0.10)
SEEDS = (101, 102, 103)


def proposal_of(answer):
    params = dict(answer["params"])
    smoothing = {name: params.pop(name) for name in ("epsilon", "bandwidth") if name in params}
    chosen = {key: answer[key] for key in ("family", "penalty", "lambda")}
    return Proposal(**chosen, params=params, smoothing=smoothing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--storage", help="Reuses the studies that benchmarks.targets left there.")
    with storage_or_scratch(parser.parse_args().storage) as storage:
        for penalty in ("cs", "cvm"):
            spec = spec_of("adult", name=f"adult-{penalty}-0", penalty=penalty)
            data = dataset_of(spec)
            run(spec, data, storage)
            problem = Problem.of(spec, data.schema, data.train, data.validation)
            trainer = TrialTrainer(spec, problem, "cpu")
            for limit in LIMITS:
                answer = calibrate(spec.name, limit=limit, storage=storage)
                models = [trainer.train(proposal_of(answer), seed).model for seed in SEEDS]
                gaps = [target_value("dp_gap", m.outcomes(data.validation)) for m in models]
                predicted = answer["predicted"]["metric"]
                print(
                    f"{penalty} at {limit}: γ {answer['gamma']:.4f}, λ {answer['lambda']:.3g}, "
                    f"predicted {predicted:.3f}, trained {', '.join(f'{g:.3f}' for g in gaps)}; "
                    f"off by at most {max(abs(gap - predicted) for gap in gaps):.3f}"
                )


if __name__ == "__main__":
    main()
