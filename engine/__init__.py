"""The analysis: sector, view lane, heart lane, model packs and back ends.

Importing this package switches off the telemetry of the libraries below it.
"""

import os
import sys

# OpenVINO reports each import through its converter, which we never use. NNCF sends through the
# same telemetry package and is silent when it cannot import it.
for _module in ("openvino.tools.ovc", "openvino_telemetry"):
    sys.modules.setdefault(_module, None)  # type: ignore[arg-type]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
