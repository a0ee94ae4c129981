# Judges each line before bash accepts it. start.py puts this into an interactive bash, with _guardsh_program set.
#
# A DEBUG trap comes too late: `blocked && next` would still run `next`. So every key that accepts a line becomes a
# macro of two private keys. The first calls _guardsh_enter, which asks guardsh. The second does nothing, unless
# _guardsh_enter has just bound it to the function that the key had.
#
# Standard error is closed off, to keep `set -x` and bash's warnings out of sight. Messages go to descriptor 3.

_guardsh_warn() {
  builtin printf 'guardsh: WARNING: this shell is NOT GUARDED: %s\n' "$1" >&3
}

# Gives the second key of the running macro this function. The next line's macro gets another second key, which does
# nothing, so that no line is accepted if bash fails even to call _guardsh_enter.
_guardsh_then() {
  builtin local keymap letter now="${_guardsh_slot:-0}" bindings
  _guardsh_slot=$((1 - now))
  for letter in a o c e; do
    bindings+=("\"\\C-x\\C-_$letter\": \"\\C-x\\C-_${letter^}\\C-x\\C-_$_guardsh_slot\"")
  done
  for keymap in emacs vi-insert vi-command; do
    builtin bind -m "$keymap" "\"\\C-x\\C-_$now\": $1" "\"\\C-x\\C-_$_guardsh_slot\": \"\"" "${bindings[@]}"
  done
}

_guardsh_bind() {
  builtin local keymap bindings line keys letter
  for keymap in emacs vi-insert vi-command; do
    bindings=$(builtin bind -m "$keymap" -p)
    while IFS= builtin read -r line; do
      keys=${line%: *}
      case ${line##*: } in
        accept-line | vi-eof-maybe) letter=a ;;
        operate-and-get-next) letter=o ;;
        insert-comment) letter=c ;;
        *edit-and-execute-command) letter=e ;;
        *) builtin continue ;;
      esac
      [[ $keys == '"'* && $keys != '"\C-x\C-_'* ]] || builtin continue
      builtin bind -m "$keymap" "$keys: \"\\C-x\\C-_$letter\""
    done <<<"$bindings"
    # "$_" comes last so that it is still the last argument afterwards. At a continuation prompt, bash can parse no
    # more than a simple command here.
    for letter in A O C E; do
      builtin bind -m "$keymap" -x "\"\\C-x\\C-_$letter\": \\_guardsh_enter $letter \"\$@\" \"\$_\" 3>&2 2>/dev/null"
    done
  done
  _guardsh_then '""'
}

# Whether a key has been bound back to accepting lines unjudged.
_guardsh_bypassed() {
  builtin local keys IFS=$' \n'
  builtin set -f
  for keys in $(builtin bind -q accept-line; builtin bind -q operate-and-get-next); do
    [[ $keys != '"'* || $keys == '"\C-x\C-_'* ]] || builtin return 0
  done
  builtin return 1
}

# Runs before each first prompt, and never before a continuation prompt. So bash holds no unfinished command now.
_guardsh_prompt() {
  builtin local -
  builtin set +aeuxET
  _guardsh_typed='' _guardsh_expanded='' _guardsh_note=''
  # A note belongs under the line that it is about, which only PS0 can reach. Bash reads PS0 now, not later.
  PS0=${PS0/'${_guardsh_note-}'/}
  ! builtin shopt -q promptvars || PS0+='${_guardsh_note-}'
  if ! [[ -o emacs || -o vi ]]; then
    _guardsh_warn 'line editing is off. `set -o emacs` turns it on.'
  elif _guardsh_bypassed; then
    _guardsh_bind
  fi
}

# Its own element, so that the user's PROMPT_COMMAND reads, runs and can be set as ever.
_guardsh_watch_prompt() {
  builtin local -
  builtin set +u
  [[ ${PROMPT_COMMAND@a} != *r* ]] && PROMPT_COMMAND[1000]='{ _guardsh_prompt; } 3>&2 2>/dev/null'
}

_guardsh_edit() {
  builtin local file editor=emacs
  [[ -o vi ]] && editor=vi
  builtin command -v editor >/dev/null && editor=editor
  file=$(builtin command mktemp) || builtin return
  builtin printf '%s\n' "$READLINE_LINE" >|"$file"
  builtin eval "${VISUAL:-${EDITOR:-$editor}}"' "$file"' >&3 2>&3 && READLINE_LINE=$(<"$file")
  builtin set -- "$?"
  builtin command rm -f -- "$file"
  builtin return "$1"
}

# Prints the line as history expansion will leave it. For use in a subshell, because it adds to the history.
_guardsh_expand() {
  builtin local line
  while IFS= builtin read -r line; do
    line=$(builtin history -p -- "$line" || builtin printf '%s' "$line")
    builtin printf '%s\n' "$line"
    [[ -z $line ]] || builtin history -s -- "$line"
  done <<<"$READLINE_LINE"
}

# line.py reads this. The arguments are the shell's own, and then its last argument.
_guardsh_describe() {
  builtin printf '%s\0' "$$" "$_guardsh_options:$BASHOPTS" "$_guardsh_typed" "$READLINE_LINE" \
    "$_guardsh_expanded$_guardsh_line" "$#" "$@" "${#DIRSTACK[@]}" "${DIRSTACK[@]}" \
    "${#BASH_ALIASES[@]}" "${!BASH_ALIASES[@]}" "${BASH_ALIASES[@]}"
  builtin declare -p
  builtin printf '\0'
  builtin declare -f
}

# Its variables are all named _guardsh_*, so that none hides one of the user's from the scan.
_guardsh_enter() {
  builtin local - _guardsh_options="$SHELLOPTS" _guardsh_key="$1" _guardsh_next=accept-line _guardsh_line _guardsh_answer
  builtin set +aeuxET
  builtin shift
  case $_guardsh_key in
    O) _guardsh_next=operate-and-get-next ;;
    C) READLINE_LINE="#$READLINE_LINE" ;;
    E) _guardsh_edit || builtin return 0 ;;
  esac
  _guardsh_watch_prompt || _guardsh_options+=:unwatched
  if [[ -z $READLINE_LINE$_guardsh_typed ]]; then
    _guardsh_then "$_guardsh_next"
    builtin return 0
  fi
  _guardsh_line=$READLINE_LINE
  if [[ -o histexpand && ($READLINE_LINE == *[\!^]* || -n ${histchars-}) ]]; then
    _guardsh_line=$(_guardsh_expand)
  fi
  _guardsh_answer=$(_guardsh_describe "$@" | "$_guardsh_program" --guard-line 2>&3)
  case $_guardsh_answer in
    run | run$'\n'*)
      _guardsh_typed='' _guardsh_expanded=''
      if [[ $_guardsh_answer != run ]]; then
        _guardsh_note=${_guardsh_answer#*$'\n'}$'\n'
        [[ $PS0 == *'${_guardsh_note-}'* ]] || builtin printf %s "$_guardsh_note" >&3
      fi
      _guardsh_then "$_guardsh_next"
      ;;
    more)
      _guardsh_typed+=$READLINE_LINE$'\n' _guardsh_expanded+=$_guardsh_line$'\n'
      _guardsh_then "$_guardsh_next"
      ;;
    hold)
      READLINE_LINE+=$'\n'
      READLINE_POINT=${#READLINE_LINE}
      ;;
    *)
      [[ $_guardsh_answer == refuse ]] ||
        builtin printf 'guardsh: the line was not run, because it could not be judged. `_guardsh_off` ends the guard.\n' >&3
      builtin history -s -- "$_guardsh_typed$READLINE_LINE"
      if [[ $READLINE_LINE == _guardsh_off && -z $_guardsh_typed && $_guardsh_answer != refuse ]]; then
        _guardsh_off 2>&3
      fi
      READLINE_LINE='' READLINE_POINT=0
      # Bash already holds the first lines. Only an interrupt makes it drop them.
      if [[ -n $_guardsh_typed ]]; then builtin kill -INT "$$"; else _guardsh_then accept-line; fi
      ;;
  esac
  builtin return 0
}

# The way out when guardsh itself is broken and no line can be judged.
_guardsh_off() {
  _guardsh_enter() { _guardsh_then accept-line; }
  _guardsh_warn 'the guard was turned off.' 3>&2
}

_guardsh_typed='' _guardsh_expanded='' _guardsh_note=''
if [[ -o emacs || -o vi ]]; then
  _guardsh_bind 2>/dev/null
  _guardsh_watch_prompt || builtin true
else
  _guardsh_watch_prompt || _guardsh_warn 'line editing is off.' 3>&2
fi
