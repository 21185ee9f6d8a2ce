import sys

from mlr_jax.cli.main import main

sys.exit(main())
