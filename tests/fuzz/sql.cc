// Any text, as a script: it is parsed, bound, planned and explained, or refused with a message.

#include "dsl/diagnostic.h"
#include "dsl/parser.h"
#include "dsl/secrets.h"
#include "server/script/check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace penstock;
  // No folder has that name, so no statement can reach a file.
  static auto* const instance = new server::Instance(server::LoadSettings(std::nullopt, {"engine.threads=1"}),
                                                     {.files = {"/dev/null/files", true}});
  const std::string_view script(reinterpret_cast<const char*>(data), size);
  dsl::MaskSecrets(script);
  try {
    const std::vector<dsl::Statement> statements = dsl::ParseScript(script);
    // A restart parses each from its own text.
    for (const dsl::Statement& statement : statements) {
      try {
        PENSTOCK_CHECK(dsl::ParseScript(statement.text).size() == 1);
      } catch (const dsl::SyntaxError&) {
        PENSTOCK_CHECK(!"the statement parses on its own");
      }
    }
    server::CheckScript(statements, 0, *instance, {});
  } catch (const dsl::SyntaxError& error) {
    dsl::RenderDiagnostic(script, error.position(), error.what(), error.hint());
  } catch (const Error& error) {
    PENSTOCK_CHECK(*error.what() != '\0');
  }
  return 0;
}
