/** A test keeps it equal to the package's. It is not read from the file, so that the library can be bundled. */
export const VERSION = "0.1.0";
