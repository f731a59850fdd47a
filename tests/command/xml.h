/* Checks the XML of a picture. */
#ifndef TESTS_COMMAND_XML_H
#define TESTS_COMMAND_XML_H

/* Its tags nest, and its text is escaped UTF-8. */
void assert_well_formed(const char *text);

#endif
