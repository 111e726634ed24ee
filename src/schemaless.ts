function refuse(): never {
  throw new Error('no route may have a schema: the build leaves out the compilers');
}

/** Options for Fastify, which otherwise loads Ajv and its serializer's compiler whether or not a route uses them. */
export const SCHEMALESS = {
  schemaController: { compilersFactory: { buildValidator: refuse, buildSerializer: refuse } },
};
