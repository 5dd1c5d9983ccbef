import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/** Work TOOL ROUNDS SOURCES: runs one of the JDK's tools again and again, and prints how much it had to say. */
public class Work {
  public static void main(String[] arguments) throws Exception {
    String tool = arguments[0];
    List<String> options = new ArrayList<>();
    if (tool.equals("jdeps")) {
      options.addAll(List.of("-verbose:class", "--module", "java.desktop"));
    } else {
      options.addAll(tool.equals("javac") ? List.of("-d", "classes") : List.of("-d", "pages", "-private", "-quiet", "-Xdoclint:none"));
      try (Stream<Path> sources = Files.list(Path.of(arguments[2]))) {
        sources.sorted().forEach(source -> options.add(source.toString()));
      }
    }
    long characters = 0;
    for (int round = Integer.parseInt(arguments[1]); round > 0; round--) {
      StringWriter text = new StringWriter();
      PrintWriter out = new PrintWriter(text);
      if (ToolProvider.findFirst(tool).orElseThrow().run(out, out, options.toArray(String[]::new)) != 0) {
        throw new AssertionError(text);
      }
      characters += text.getBuffer().length();
    }
    System.out.println(characters);
  }
}
