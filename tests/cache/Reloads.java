/** Runs one class in two loaders, as a server does that deploys an application again. */
public final class Reloads {
  public static void main(String[] args) throws Exception {
    Main.report("first", new Main.Loader().step());
    Main.report("second", new Main.Loader().step());
  }
}
