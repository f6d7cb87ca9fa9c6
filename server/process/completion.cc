#include "server/process/completion.h"

#include <fmt/core.h>

#include <string_view>

namespace penstock::server {
namespace {

using ValueKind = ValueSyntax::Kind;

template <typename Named>
std::string NamesOf(const std::vector<Named>& all) {
  std::string names;
  for (const Named& each : all) names += (names.empty() ? "" : " ") + each.name;
  return names;
}

// For use between single quotes, with a backslash before each of `special`.
std::string ShellEscaped(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c == '\'' ? "'\\''" : std::string(1, c);
  }
  return escaped;
}

// Bash splits a word at each = and :, so it is put together again. Readline itself completes files, as only
// it knows how to quote them.
constexpr std::string_view kBashFunction = R"(_{name}() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} at=$COMP_CWORD command= words=
  [[ $word == [=:] ]] && word= && ((at += 1))
  local flag=${{COMP_WORDS[at - 1]}}
  [[ $flag == : ]] && return
  if [[ $flag == = ]]; then
    flag=${{COMP_WORDS[at - 2]}}
    [[ $flag == --* ]] || {{ compopt -o default; return; }}
  fi
  ((COMP_CWORD > 1)) && command=${{COMP_WORDS[1]}}
  case "$command $flag" in
{cases}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -F _{name} {name}
)";

std::string BashAction(const ValueSyntax& value) {
  if (value.kind == ValueKind::kFile) return "compopt -o default";
  if (value.kind == ValueKind::kFolder) return "compopt -o dirnames";
  return "words='" + value.words + (value.kind == ValueKind::kKeys ? "'; compopt -o nospace" : "'");
}

// `chosen` is a pattern for the first argument.
std::string BashCases(const CommandSyntax& command, const std::string& chosen) {
  std::string cases;
  for (const CommandSyntax& each : command.commands) cases += BashCases(each, each.name);
  for (const FlagSyntax& flag : command.flags) {
    if (flag.value.kind != ValueKind::kNone)
      cases += fmt::format("    {}' {}') {} ;;\n", chosen, flag.name, BashAction(flag.value));
  }
  const std::string flags = NamesOf(command.flags);
  const ValueSyntax operand =
      !command.commands.empty()                  ? ValueSyntax{ValueKind::kWords, NamesOf(command.commands)}
      : command.operand.kind == ValueKind::kNone ? ValueSyntax{ValueKind::kWords, flags}
                                                 : command.operand;
  return cases + fmt::format("    {}' '*) if [[ $word == -* ]]; then words='{}'; else {}; fi ;;\n", chosen,
                             flags, BashAction(operand));
}

std::string ZshAction(const ValueSyntax& value) {
  if (value.kind == ValueKind::kFile) return ":file:_files";
  if (value.kind == ValueKind::kFolder) return ":folder:_files -/";
  if (value.kind == ValueKind::kWords) return ":value:(" + value.words + ")";
  if (value.kind == ValueKind::kKeys)
    return ":setting:{compset -P \"*=\" && _files || compadd -Q -S \"\" " + value.words + "}";
  return value.kind == ValueKind::kText ? ":value: " : "";
}

std::string ZshArguments(const CommandSyntax& command) {
  std::string call = "_arguments";
  for (const FlagSyntax& flag : command.flags) {
    const bool takes_equals = flag.value.kind != ValueKind::kNone && flag.name.starts_with("--");
    call +=
        fmt::format(" \\\n      '{}{}{}[{}]{}'", flag.value.kind == ValueKind::kKeys ? "*" : "", flag.name,
                    takes_equals ? "=" : "", ShellEscaped(flag.description, "[]:"), ZshAction(flag.value));
  }
  if (command.operand.kind != ValueKind::kNone) call += " \\\n      '" + ZshAction(command.operand) + "'";
  return call;
}

std::string ZshCases(const CommandSyntax& program) {
  std::string cases, commands;
  for (const CommandSyntax& command : program.commands) {
    cases += fmt::format("    '{} {}') shift words; ((CURRENT--)); {} ;;\n", program.name, command.name,
                         ZshArguments(command));
    commands += fmt::format(" {}\\:\"{}\"", command.name, ShellEscaped(command.description, "\"$`"));
  }
  return cases + fmt::format("    '{} '*) {}{} ;;\n", program.name, ZshArguments(program),
                             commands.empty() ? "" : " \\\n      ':command:((" + commands + "))'");
}

std::string FishAction(const ValueSyntax& value) {
  if (value.kind == ValueKind::kFile) return " -F";
  if (value.kind == ValueKind::kFolder) return " -f -a '(__fish_complete_directories)'";
  return value.words.empty() ? " -f" : " -f -a '" + value.words + "'";
}

// `start` names the program, and says when the command applies.
std::string FishLines(const CommandSyntax& command, const std::string& start) {
  std::string lines = start + FishAction(command.operand) + '\n';
  for (const FlagSyntax& flag : command.flags) {
    const bool is_long = flag.name.starts_with("--");
    lines +=
        fmt::format("{} -{} {}{} -d '{}'\n", start, is_long ? 'l' : 's', flag.name.substr(is_long ? 2 : 1),
                    flag.value.kind == ValueKind::kNone ? "" : " -r" + FishAction(flag.value),
                    ShellEscaped(flag.description, "\\"));
  }
  for (const CommandSyntax& each : command.commands)
    lines += fmt::format("{} -a {} -d '{}'\n", start, each.name, ShellEscaped(each.description, "\\"));
  return lines;
}

}  // namespace

std::string BashCompletion(const std::vector<CommandSyntax>& programs) {
  std::string script;
  for (const CommandSyntax& program : programs) {
    script += fmt::format(kBashFunction, fmt::arg("name", program.name),
                          fmt::arg("cases", BashCases(program, program.commands.empty() ? "*" : "")));
  }
  return script;
}

std::string ZshCompletion(const std::vector<CommandSyntax>& programs) {
  std::string cases;
  for (const CommandSyntax& program : programs) cases += ZshCases(program);
  return fmt::format(R"(#compdef {names}
_{name}() {{
  local command=
  ((CURRENT > 2)) && command=$words[2]
  case "$service $command" in
{cases}  esac
}}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _{name} "$@"; else compdef _{name} {names}; fi
)",
                     fmt::arg("name", programs.front().name), fmt::arg("names", NamesOf(programs)),
                     fmt::arg("cases", cases));
}

std::string FishCompletion(const std::vector<CommandSyntax>& programs) {
  std::string script;
  for (const CommandSyntax& program : programs) {
    const std::string start = "complete -c " + program.name;
    script += start + " -e\n" +
              FishLines(program, program.commands.empty() ? start : start + " -n __fish_use_subcommand");
    for (const CommandSyntax& command : program.commands)
      script += FishLines(command, start + " -n '__fish_seen_subcommand_from " + command.name + "'");
  }
  return script;
}

}  // namespace penstock::server
