# cmake -DANTLR=command -DGRAMMAR=Sql.g4 -DOUTPUT=folder -P generate_parser.cmake

execute_process(
  COMMAND ${ANTLR} -Dlanguage=Cpp -package penstock_grammar -no-listener -no-visitor -Werror
          -Xexact-output-dir -o "${OUTPUT}" "${GRAMMAR}"
  COMMAND_ERROR_IS_FATAL ANY)

# ANTLR 4.7 initialises std::string from u8"...", which C++20 rejects.
foreach(source IN ITEMS SqlLexer.cpp SqlParser.cpp)
  file(READ "${OUTPUT}/${source}" code)
  string(REPLACE "u8\"" "\"" code "${code}")
  file(WRITE "${OUTPUT}/${source}" "${code}")
endforeach()
