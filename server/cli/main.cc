#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "dsl/parser.h"
#include "engine/base/descriptor.h"
#include "server/cli/commands.h"
#include "server/process/signals.h"

namespace penstock::server {
namespace {

int PrintText(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (const int code = errno; !written && code != EPIPE)
    throw SystemError("cannot write to standard output", code);
  return kExitDone;
}

}  // namespace

std::string ReadScript(const ScriptArgument& script) {
  if (script.text) return *script.text;
  const std::string& name = *script.file;
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(name == "-" ? nullptr : std::fopen(name.c_str(), "rb"),
                                                     std::fclose);
  FILE* file = name == "-" ? stdin : opened.get();
  std::string text;
  char block[16384];
  while (file != nullptr && std::feof(file) == 0 && std::ferror(file) == 0) {
    text.append(block, std::fread(block, 1, sizeof(block), file));
    if (text.size() > dsl::kMaxScriptBytes)
      throw Error("the script is longer than the limit of " + std::to_string(dsl::kMaxScriptBytes) +
                  " bytes");
  }
  if (file == nullptr || std::ferror(file) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw Error("cannot read the script " + Quoted(name) + ": " + cause);
  }
  return text;
}

}  // namespace penstock::server

int main(int count, char** arguments) {
  using namespace penstock::server;
  PrepareProcess();
  try {
    const auto command = ParseClientArguments(count, arguments);
    if (const auto* run = std::get_if<RunCommand>(&command)) return Run(*run);
    if (const auto* sql = std::get_if<SqlCommand>(&command)) return Sql(*sql);
    if (const auto* send = std::get_if<SendOptions>(&command)) return Send(*send);
    if (const auto* infer = std::get_if<InferOptions>(&command)) return PrintText(InferScript(*infer));
    if (const auto* print = std::get_if<PrintCommand>(&command)) return PrintText(print->text);
    if (const auto* keygen = std::get_if<KeygenCommand>(&command)) return Keygen(*keygen);
    return std::get<Exit>(command).status;
  } catch (...) {
    PrintError(penstock::CurrentError());
    return kExitFailed;
  }
}
