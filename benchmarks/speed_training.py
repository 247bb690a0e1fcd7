"""One training step of the calcium U-Net against stock Conv3D, with and without AVX-512.

Each side runs in its own process, because TensorFlow reads its settings on import. Stock Keras
gets the faster of its two oneDNN settings; neurovasc gets none. ``ONEDNN_MAX_CPU_ISA=AVX2`` stands
in for a CPU without AVX-512. Both sides compute in float32, from the same weights and patches.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import record

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SMALL = "--small" in sys.argv


def measure(side):
    """Seconds for one step, and the loss after one update."""
    if side == "stock":
        import keras  # first, so that only the environment decides its settings
        from support.stock_unet import stock_unet
    from neurovasc.icac.network.loop import make_learner
    from neurovasc.icac.network.patches import Batch
    from neurovasc.icac.network.settings import TrainingSettings
    from neurovasc.icac.network.unet import initial_weights
    from neurovasc.icac.settings import SIPHON

    network, rng = SIPHON.network, np.random.default_rng(0)
    shape = (1, 16, 16, 16) if SMALL else (3, 32, 48, 48)
    inputs = rng.normal(size=(*shape, network.channels)).astype("float32")
    labels, ones = (inputs[..., 0] > 1).astype("float32"), np.ones(shape, "float32")
    weights = initial_weights(network, 0)
    if side == "stock":
        model = stock_unet(network, weights, shape[1:])
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adadelta(1.0), loss)

        def step():
            model.reset_metrics()
            return float(model.train_on_batch(inputs, labels))
    else:
        learner = make_learner(network, TrainingSettings(), weights)

        def step():
            return learner.step(Batch(inputs, labels, ones, ones), "cross_entropy")

    step()
    runs = [record.timed(step)]
    while len(runs) < 5 and sum(seconds for _, seconds in runs) < 2:
        runs.append(record.timed(step))
    return min(seconds for _, seconds in runs), runs[0][0]


def in_process(side, **variables):
    unset = "TF_ENABLE_ONEDNN_OPTS", "ONEDNN_MAX_CPU_ISA"
    env = {name: value for name, value in os.environ.items() if name not in unset} | variables
    command = [sys.executable, __file__, *sys.argv[1:], "--side", side]
    done = subprocess.run(command, env=env, check=True, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def compare(cpu, **cap):
    stock = {on: in_process("stock", TF_ENABLE_ONEDNN_OPTS=on, **cap) for on in "01"}
    best = min(stock, key=stock.get)
    seconds, loss = in_process("neurovasc", **cap)
    difference = abs(loss / stock[best][1] - 1)
    assert difference < 1e-3, "the two sides learn different things"
    return {
        "job": f"One training step of the calcium network, {cpu}",
        "baseline": f"stock Conv3D, oneDNN {'on' if best == '1' else 'off'} (the faster)",
        "baseline_s": stock[best][0],
        "neurovasc_s": seconds,
        "agreement": f"losses after one update differ by {difference:.0e}, relatively",
    }


if __name__ == "__main__":
    if "--side" in sys.argv:
        print(json.dumps(measure(sys.argv[-1])))
    else:
        ratios = [compare("capped at AVX2", ONEDNN_MAX_CPU_ISA="AVX2"), compare("not capped")]
        print(ratios) if SMALL else record.store("speed_training", {"ratios": ratios})
