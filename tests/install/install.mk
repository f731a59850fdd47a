.PHONY: install-tools release-tools test-install test-release

install-tools: | $(filter setup,$(MAKECMDGOALS))
	@tools/setup.sh clang dpkg-dev g++ mandoc pkg-config

release-tools: install-tools
	@tools/setup.sh git lintian python3-dev python3-venv gcc-aarch64-linux-gnu \
	    libc6-dev-arm64-cross qemu-user

test-install test-release: test-%: all | %-tools
	+@tests/install/test_$*.sh $(BUILD) $(VERSION) $(CHECKS)
