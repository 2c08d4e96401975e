# shellcheck shell=sh
# recipe.sh MAKE [OPTION]... -- SHELL [FLAG]... RECIPE: runs one recipe on the pool, for muster.mk.
# A recipe that runs make again stays here, where make's job server is, and holds no slot.
muster_make=$1
shift
for muster_recipe; do :; done
case " $muster_recipe " in
*[![:alnum:]_.-]"$muster_make"[![:alnum:]_./-]*)
    while [ "$1" != -- ]; do shift; done
    shift
    exec "$@"
    ;;
esac
exec muster exec --env-all "$@"
