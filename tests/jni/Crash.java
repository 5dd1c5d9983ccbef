/** Ends in native code, by a wild pointer or by FatalError. */
public class Crash {
  static native void crash(boolean byFault);

  public static void main(String[] args) {
    System.loadLibrary("exercise");
    crash(args[0].equals("fault"));
  }
}
