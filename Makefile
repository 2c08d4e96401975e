# Short names for the usual jobs. CMake does the building; scripts/ does the rest.
PREFIX ?= /usr/local
# Not from the environment, where some compilers' modules set it.
ARCH = $(shell uname -m)
MAKEFLAGS += --no-print-directory

.PHONY: all demo test sanitize bench lint install deb static wheel clean
.NOTPARALLEL:

# A static binary for another architecture, once made, is kept up to date.
all:
	@scripts/build build
	@$(foreach other,$(wildcard build/for-*),scripts/build-static build $(other:build/for-%=%) &&) :

demo:
	@scripts/packages install build
	@scripts/build build
	@scripts/demo build/bin/muster

test:
	@scripts/packages install build test
	@scripts/build build
	@scripts/test build

sanitize:
	@scripts/packages install build test
	@scripts/test-sanitized build-sanitize

bench:
	@scripts/packages install build bench
	@scripts/build build
	@bench/run build

lint:
	@scripts/packages install build test lint
	@scripts/build build
	@scripts/lint build

install: all
	cmake --install build --prefix "$(PREFIX)"

deb:
	@scripts/packages install build release
	@scripts/build build
	@scripts/build-deb build

static:
	@scripts/packages install build
	@scripts/build-static build $(ARCH)

wheel:
	@scripts/packages install build
	@scripts/build build
	@python3 python/build_wheel.py build build/dist

clean:
	rm -rf build build-sanitize
