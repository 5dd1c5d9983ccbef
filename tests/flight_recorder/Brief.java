import jdk.jfr.Event;
import jdk.jfr.Name;

/** Commits one event, and ends. */
public class Brief {
  @Name("test.Greeting")
  static class Greeting extends Event {
    String text = "hello";
  }

  public static void main(String[] args) {
    new Greeting().commit();
    System.out.println("committed");
    if (args.length > 0) System.exit(0);
  }
}
