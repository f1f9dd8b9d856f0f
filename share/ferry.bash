# Completion of ferry for bash. It does not need the package bash-completion.
# shellcheck shell=bash

_ferry_words() { mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current"); }

# Folders, and the files that have one of these endings; with none, every file.
_ferry_files() {
  local ending
  compopt -o filenames
  mapfile -t COMPREPLY < <(
    if (($# == 0)); then compgen -f -- "$current"; else compgen -d -- "$current"; fi
    for ending in "$@"; do compgen -f -X "!*.$ending" -- "$current"; done
  )
}

_ferry() {
  local current=$2 previous=$3 flags
  COMPREPLY=()
  # Bash makes three words of --flag=value.
  if [[ ${COMP_WORDS[COMP_CWORD]} != = && $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
  if [[ $previous != -* && (${COMP_WORDS[COMP_CWORD]} == = || $3 == =) ]]; then return; fi

  if ((COMP_CWORD == 1)); then
    if [[ $current == -* ]]; then _ferry_words "--help --version"; else _ferry_words "run watch submit check verify tune devices init show"; fi
    return
  fi

  local job="--set --device --threads --memory --quiet --verbose"
  local run="$job --tile --streams --decode --scratch --overwrite --update --report --trace"
  case ${COMP_WORDS[1]} in
    run) flags="$run --part" ;;
    watch) flags="$run --part --settle --ready --idle" ;;
    submit) flags="$run --arch --array --dry-run --wait --watch --settle --ready --idle" ;;
    check) flags="$job --tile --streams --decode --scratch --arch --ranks --json" ;;
    verify) flags=$job ;;
    tune) flags="$job --tile --strategy --budget --time-limit --timeout --repeats --seed --tolerance --objective --output --json" ;;
    devices) flags="--device --threads --json --libraries" ;;
    init) flags= ;;
    show) flags="--at --output --overwrite --memory" ;;
    *) return ;;
  esac

  case $previous in
    --device) _ferry_words "auto cuda cpu" ;;
    --arch) _ferry_words "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120" ;;
    --decode) _ferry_words "host device" ;;
    --objective) _ferry_words "time energy" ;;
    --strategy) _ferry_words "brute_force random_sample minimize basinhopping diff_evo genetic_algorithm pso
      firefly_algorithm simulated_annealing bayes_opt" ;;
    --scratch) compopt -o filenames && mapfile -t COMPREPLY < <(compgen -d -- "$current") ;;
    --report | --trace) _ferry_files json ;;
    --output) if [[ ${COMP_WORDS[1]} == show ]]; then _ferry_files png; else _ferry_files json; fi ;;
    --set | --threads | --memory | --tile | --streams | --part | --array | --ranks | --at) ;;
    --budget | --time-limit | --timeout | --repeats | --seed | --tolerance | --settle | --ready | --idle) ;;
    *)
      if [[ $current == -* || ${COMP_WORDS[1]} == devices ]]; then
        _ferry_words "$flags --help"
      elif [[ ${COMP_WORDS[1]} == init || ${COMP_WORDS[1]} == show ]]; then
        _ferry_files
      else
        _ferry_files yaml yml
      fi
      ;;
  esac
}

complete -F _ferry ferry
