PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man

# The last commit's time. An archive has no git, but gives that time to its files.
SOURCE_DATE_EPOCH ?= $(shell { [ -e .git ] && git log -1 --format=%ct; } 2>/dev/null || \
    stat -c %Y Makefile)

# Two man pages are made from the command's help, so a cross build must be told how to run one.
RUN_SPILLWAY ?= $(if $(CROSS),,$(BUILD)/spillway)
MAN_PAGES := libspillway.3 $(if $(RUN_SPILLWAY),spillway.1 spillway.ini.5)
man_path = $(MANDIR)/man$(subst .,,$(suffix $(1)))/$(1)
LIBRARY_FILE := libspillway.so.$(VERSION)
COMPLETION := $(DATADIR)/bash-completion/completions/spillway

.PHONY: install uninstall dist deb deb-tools

all: $(addprefix $(BUILD)/man/,$(MAN_PAGES))

$(BUILD)/man/help.txt: $(BUILD)/spillway packaging/help.sh
	@mkdir -p $(@D)
	@packaging/help.sh $(RUN_SPILLWAY) >$@

$(BUILD)/man/spillway.1 $(BUILD)/man/spillway.ini.5: $(BUILD)/man/help.txt packaging/man/help.awk
$(BUILD)/man/libspillway.3: include/spillway.h packaging/man/header.awk

$(BUILD)/man/%: packaging/man/page.awk packaging/man/%.in
	@mkdir -p $(@D)
	@awk -v version=$(VERSION) -v date=$$(date -u -d @$(SOURCE_DATE_EPOCH) +%F) \
	    $(addprefix -f ,$(filter %.awk,$^)) $(filter %.txt %.h,$^) $(filter %.in,$^) >$@

# put MODE, FILE, PATH
define put
install -D -m $(1) $(2) '$(DESTDIR)$(3)'

endef

# As ${prefix}/lib where it can be, so that pkg-config can move the whole tree.
in_prefix = $(subst $(PREFIX)/,$${prefix}/,$(1))

install: all
	$(call put,755,$(BUILD)/spillway,$(BINDIR)/spillway)
	$(call put,644,include/spillway.h,$(INCLUDEDIR)/spillway.h)
	$(call put,644,$(BUILD)/libspillway.a,$(LIBDIR)/libspillway.a)
	$(call put,644,$(BUILD)/$(SONAME),$(LIBDIR)/$(LIBRARY_FILE))
	ln -sf $(LIBRARY_FILE) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libspillway.so'
	@sed -e 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' \
	    -e 's|@LIBDIR@|$(call in_prefix,$(LIBDIR))|' \
	    -e 's|@INCLUDEDIR@|$(call in_prefix,$(INCLUDEDIR))|' \
	    -e 's|@LIBS@|$(strip $(LIBS) $(filter -l%,$(CUDA_LIBS))) -pthread|' \
	    packaging/spillway.pc.in >$(BUILD)/spillway.pc
	$(call put,644,$(BUILD)/spillway.pc,$(LIBDIR)/pkgconfig/spillway.pc)
	@rm $(BUILD)/spillway.pc
	$(call put,644,packaging/completion.bash,$(COMPLETION))
	$(foreach page,$(MAN_PAGES),$(call put,644,$(BUILD)/man/$(page),$(call man_path,$(page))))
	$(if $(RUN_SPILLWAY),,@echo 'Left out spillway(1) and spillway.ini(5): set RUN_SPILLWAY.')
	@$(REFRESH_LOADER)

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/spillway' '$(DESTDIR)$(INCLUDEDIR)/spillway.h' \
	    '$(DESTDIR)$(COMPLETION)'
	rm -f $(foreach file,libspillway.a libspillway.so $(SONAME) $(LIBRARY_FILE) \
	    pkgconfig/spillway.pc,'$(DESTDIR)$(LIBDIR)/$(file)')
	rm -f $(foreach page,spillway.1 libspillway.3 spillway.ini.5,\
	    '$(DESTDIR)$(call man_path,$(page))')
	@$(REFRESH_LOADER)

# Only after root has changed a folder that the loader's cache covers.
LDCONFIG ?= /sbin/ldconfig
REFRESH_LOADER = if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ] && \
    $(LDCONFIG) -NXv 2>/dev/null | grep -q '^$(abspath $(LIBDIR)):'; then $(LDCONFIG); fi

dist:
	@mkdir -p $(BUILD)
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/dist.sh $(BUILD)/spillway-$(VERSION).tar.gz

deb-tools: | $(filter setup,$(MAKECMDGOALS))
	@tools/setup.sh dpkg-dev

deb: all | deb-tools
	@rm -rf $(BUILD)/deb
	@$(MAKE) --silent --no-print-directory install DESTDIR=$(BUILD)/deb/stage PREFIX=/usr \
	    LIBDIR=/usr/lib/$$(dpkg-architecture --query DEB_HOST_MULTIARCH)
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/debian/pack.sh $(VERSION) $(BUILD)/deb $(BUILD)
