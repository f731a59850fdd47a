# What a release has promised is in recorded/. Adding to it passes; losing any of it does not.

RECORDED_NAMES := tests/promises/recorded/names.txt
NAMES := $(BUILD)/tests/promises/names.txt

.PHONY: promise-tools test-promises record-promises

promise-tools: | $(filter setup,$(MAKECMDGOALS))
	@tools/setup.sh abigail-tools python3

$(BUILD)/tests/promises/list_statistics: $(BUILD)/obj/tests/promises/list_statistics.o $(INTERNALS)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(CUDA_LIBS) $(LIBS) -o $@

$(NAMES): tests/promises/names.py $(BUILD)/man/help.txt $(BUILD)/tests/promises/list_statistics \
    | promise-tools
	@$(PYTHON) $< $(BUILD) >$@

test-promises: $(BUILD)/$(SONAME) $(NAMES) | promise-tools
	@$(PYTHON) tests/promises/abi.py check $<
	@$(PYTHON) tests/promises/test_abi.py --quiet
	@! LC_ALL=C comm -23 $(RECORDED_NAMES) $(NAMES) | sed 's/^/Promised, but gone: /' | grep .
	@echo "The ABI and $$(wc -l <$(RECORDED_NAMES)) names are as they were promised."

record-promises: $(BUILD)/$(SONAME) $(NAMES) | promise-tools
	$(PYTHON) tests/promises/abi.py record $<
	cp $(NAMES) $(RECORDED_NAMES)
