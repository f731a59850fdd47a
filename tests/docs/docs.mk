# The manual's Python is run with the package's tests, and all else in it here.
.PHONY: test-docs docs-tools

docs-tools: | $(filter setup,$(MAKECMDGOALS))
	@tools/setup.sh jq

test-docs: all $(PYTHON_ENV)/ready | docs-tools
	BUILD=$(BUILD) CC='$(CC)' $(PYTHON_ENV)/bin/pytest --quiet -p no:cacheprovider tests/docs
