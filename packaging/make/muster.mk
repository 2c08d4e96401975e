# Runs the recipes of any makefile on a Muster pool:
#
#     make -j 32 MAKEFILES=/usr/share/muster/make/muster.mk
#
# MUSTER_OPTIONS holds options of `muster exec`, and a target for which MUSTER_LOCAL is set runs
# here. Both may be set for single targets.

muster_recipe := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))recipe.sh)
# Makefiles find their own directory through this list.
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))
MUSTER_OPTIONS ?=
MUSTER_LOCAL ?=

# The makefile's own shell reads recipe.sh, so $(SHELL) keeps its meaning within recipes.
muster_shells := sh ash bash dash ksh zsh
muster_prefix = $(if $(MUSTER_LOCAL),,$(if $(filter $(muster_shells),$(notdir $(SHELL))),\
    $(muster_recipe) $(notdir $(firstword $(MAKE))) $(MUSTER_OPTIONS) -- $(SHELL)))

# The makefile may set .SHELLFLAGS after this file is read, and make expands GPATH only when it has
# read them all. A make that is itself a task runs its recipes where it is, since it would otherwise
# hold the slot that they wait for.
ifndef MUSTER_JOB
GPATH += $(if $(findstring muster_prefix,$(value .SHELLFLAGS)),,\
    $(eval override .SHELLFLAGS = $$(strip $$(muster_prefix)) $(value .SHELLFLAGS)))
endif
unexport muster_recipe muster_shells muster_prefix GPATH
