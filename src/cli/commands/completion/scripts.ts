/**
 * Each script only passes on the words up to the cursor, so it never needs renewing. The answer's
 * first line says which paths to offer too: `files`, `directories` or `none`. Each further line is
 * a candidate, with a tab before any description.
 */

const BASH = `_cloudctl() {
  local paths line
  COMPREPLY=()
  {
    read -r paths
    while IFS= read -r line; do
      line=\${line%%$'\\t'*}
      if [[ $paths == none ]]; then printf -v line %q "$line"; fi
      COMPREPLY+=("$line")
    done
  } < <(command cloudctl completion bash --complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  case $paths in
    files)
      compopt -o default -o filenames
      # Bash falls back on its own list of files only if there is no other candidate.
      if [[ $COMPREPLY ]]; then
        while IFS= read -r line; do COMPREPLY+=("$line"); done < <(compgen -f -- "$2")
      fi
      ;;
    directories) compopt -o dirnames ;;
  esac
  if [[ $COMPREPLY == *= ]]; then compopt -o nospace; fi
}
complete -F _cloudctl cloudctl salt-cloud
`;

const ZSH = `#compdef cloudctl salt-cloud
_cloudctl() {
  local line
  local -a lines whole keys
  lines=("\${(@f)$(command cloudctl completion zsh --complete -- "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)}")
  for line in "\${(@)lines[2,-1]}"; do
    line=\${\${line//:/\\\\:}/$'\\t'/:}
    if [[ $line == *=:* ]]; then keys+=("$line"); else whole+=("$line"); fi
  done
  compset -P '--[^=]#='
  local found=1
  _describe cloudctl whole -- keys -S '' && found=0
  case $lines[1] in
    files) _files && found=0 ;;
    directories) _files -/ && found=0 ;;
  esac
  return found
}
if [[ $funcstack[1] == _cloudctl ]]; then _cloudctl "$@"; else compdef _cloudctl cloudctl salt-cloud; fi
`;

const FISH = `function __cloudctl_complete
    set -l current (commandline --current-token --cut-at-cursor)
    set current (string unescape -- "$current")
    set -l before (commandline --current-process --tokenize --cut-at-cursor)
    set -l lines (command cloudctl completion fish --complete -- $before[2..] "$current" 2>/dev/null)
    set -l flag (string match --regex -- '^--[^=]+=' "$current")
    set -l value (string replace --regex -- '^--[^=]+=' '' "$current")
    set -l found $lines[2..]
    switch "$lines[1]"
        case files
            set --append found (__fish_complete_path "$value")
        case directories
            set --append found (__fish_complete_directories "$value")
    end
    string join -- \\n "$flag"$found
end
for name in cloudctl salt-cloud
    complete --command $name --no-files --arguments '(__cloudctl_complete)'
end
`;

export const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH };

export type Shell = keyof typeof SCRIPTS;
