# The manual's Python is run with the package's tests, and all else in it here.
.PHONY: test-docs
test-docs: all $(PYTHON_ENV)/ready
	BUILD=$(BUILD) CC='$(CC)' $(PYTHON_ENV)/bin/pytest --quiet -p no:cacheprovider tests/docs
