# What `bundle/check conform` fails on the simulated driver, and why. A card may round otherwise.
- op: log_softmax
  checks: [grad]
  dtypes: [bfloat16]
  reason: As on the host; see tests/conform/known_failures.yaml.
- op: pow
  checks: [grad]
  dtypes: [float32]
  reason: >-
    libdevice's pow is 1 ULP from the CPU's for some inputs. The exponent's gradient sums such
    terms, and one element of 50 is 2.0e-6 away where the tolerance is 1.3e-6.
