// The files that `console.js` imports as text.

declare module "a2a-edge/console/*" {
  const text: string;
  export default text;
}

declare module "*.svg" {
  const text: string;
  export default text;
}

declare module "*.html" {
  const text: string;
  export default text;
}
