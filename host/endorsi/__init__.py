"""EndoRSI: improve the policy of a motorised endoscope from its own trials, safely."""

import os

# ONNX Runtime's Linux builds report usage to their maker unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# By default torch's threads spin while they wait, which halves their speed beside any other busy program.
os.environ.setdefault("GOMP_SPINCOUNT", "500")
