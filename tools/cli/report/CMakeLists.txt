# The scripts become one, in this order.
set(scripts
  dom.js format.js facts.js selection.js list.js chart.js source_pane.js graph_pane.js
  steps_pane.js details.js steps_view.js roofline.js time_view.js memory_view.js actions_view.js
  header.js main.js)
list(TRANSFORM scripts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
set(folder ${CMAKE_CURRENT_SOURCE_DIR}/page)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_text.cpp)
add_custom_command(OUTPUT ${embedded} VERBATIM
  DEPENDS embed.cmake ${folder}/page.html ${folder}/page.css ${scripts}
  COMMAND ${CMAKE_COMMAND} -DPAGE=${folder}/page.html -DSTYLE=${folder}/page.css
    "-DSCRIPTS=${scripts}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
actuon_host_library(actuon_report_page SOURCES page.cpp ${embedded})

target_sources(actuon_cli PRIVATE actions.cpp memory.cpp program.cpp report.cpp)
target_link_libraries(actuon_cli PRIVATE actuon_report_page)
