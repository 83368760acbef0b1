// Package chart draws line charts as SVG for an HTML page. A drawing holds no
// text but numbers, so titles and legends, which users name, stay in the page's
// own template. The package imports nothing else of Plait's.
package chart
