# shellcheck shell=bash
# Completion for muster. Every word comes from the program's own --help, so none goes out of date.

# The names in a help text's list of commands.
_muster_commands() {
    "$@" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\)  *[a-z].*/\1/p'
}

# Without examples, quotations and what is said of each option, which may name those of others.
_muster_help() {
    # shellcheck disable=SC2016
    "$@" --help 2>/dev/null | sed -E '/^Example/,$d; /^ +(.* \| )?muster /d; /^ {12}/d
        s/`[^`]*`//g; s/^( +-.*[^ ])  +[^ -][^;]*/\1 /'
}

# The words that follow the command in its lines of usage.
_muster_actions() {
    "$@" --help 2>/dev/null | sed -nE '/^$/q; s/^(Usage:)? +muster [a-z]+ ([a-z|]+)( .*)?$/\2/p' | tr '|' '\n'
}

# _muster_choices OPTION: from a help text's "OPTION=one|two".
_muster_choices() {
    grep -oE -- " $1[ =][a-z-]+(\|[a-z-]+)+( |$)" | tr '=' ' ' | cut -d ' ' -f 3 | tr '|' '\n'
}

_muster() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 path=("${COMP_WORDS[1]-}") words help
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words="$(_muster_commands "$program") --help --version"
    elif [[ ${path[0]} == sim ]] && ((COMP_CWORD == 2)); then
        words=$(_muster_commands "$program" sim)
    else
        [[ ${path[0]} != sim ]] || path+=("${COMP_WORDS[2]}")
        help=$(_muster_help "$program" "${path[@]}")
        [[ ${path[0]} != submit ]] || help+=" --job $(_muster_help "$program" run)"
        if [[ $word == -* ]]; then
            words="$(grep -oE -- '--[a-z][a-z0-9-]*' <<<"$help") --help"
        elif ((COMP_CWORD == 2)); then
            words=$(_muster_actions "$program" "${path[0]}")
        elif [[ $previous =~ ^--[a-z-]+$ ]]; then
            words=$(_muster_choices "$previous" <<<"$help")
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word" | sort -u)
}

complete -o bashdefault -o default -F _muster muster
