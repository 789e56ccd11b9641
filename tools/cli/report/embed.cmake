# Puts STYLE and SCRIPTS into PAGE, and writes that to OUTPUT as a C++ string.
cmake_minimum_required(VERSION 3.22)

file(READ ${PAGE} page)
file(READ ${STYLE} style)
set(script "")
foreach(file IN LISTS SCRIPTS)
  file(READ ${file} text)
  string(APPEND script "\n${text}")
endforeach()
string(REPLACE "@STYLE@" "${style}" page "${page}")
string(REPLACE "@SCRIPT@" "${script}" page "${page}")

file(WRITE ${OUTPUT} "#include \"tools/cli/report/page.h\"

const char actuon::cli::kPageText[] = R\"embedded(${page})embedded\";
")
